import { describe } from 'vitest';
import { createRuncDriver } from '../../src/node/drivers/runc/index.ts';
import { driverSuite } from './driver-suite.ts';

describe.skipIf(!process.env.IN_SANDBOX)('the runc driver (needs tools/sandbox)', () => {
  driverSuite(createRuncDriver);
});
