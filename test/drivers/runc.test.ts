import { describe } from 'vitest';
import { createRuncDriver } from '../../src/node/drivers/runc/index.ts';
import { missing } from '../support/programs.ts';
import { driverSuite } from './driver-suite.ts';

describe.skipIf(missing('sandbox', 'runc', 'busybox'))(
  'the runc driver (needs tools/sandbox, runc and busybox)',
  () => {
    driverSuite(createRuncDriver);
  },
);
