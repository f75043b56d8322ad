import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'vitest';

/** A `test` whose cases each get an empty folder, which is removed afterwards. */
export const folderTest = test.extend<{ folder: string }>({
  folder: async ({}, use) => {
    const folder = await mkdtemp(join(tmpdir(), 'pinnace-test-'));
    await use(folder);
    await rm(folder, { recursive: true, force: true });
  },
});
