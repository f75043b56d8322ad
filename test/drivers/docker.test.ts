import { beforeAll, describe, vi } from 'vitest';
import { createDockerDriver } from '../../src/node/drivers/docker/index.ts';
import { engineNeeds, TestEngine } from '../support/docker-engine.ts';
import { missing } from '../support/programs.ts';
import { driverSuite } from './driver-suite.ts';

describe.skipIf(missing(...engineNeeds))('with a Docker engine (needs tools/sandbox, dockerd, nft and busybox)', () => {
  let engine: TestEngine;

  beforeAll(async () => {
    engine = await TestEngine.start();
    for (const [name, value] of Object.entries(engine.env)) vi.stubEnv(name, value);
    return () => engine.remove();
  });

  describe('the driver', () => driverSuite(createDockerDriver));
});
