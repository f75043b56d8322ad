import fc from 'fast-check';
import { expect, test } from 'vitest';
import { runProgram } from './process.ts';
import { sh } from './shell.ts';

const posixTest = test.skipIf(process.platform === 'win32');

posixTest('any text stays one word', async () => {
  const unit = fc.constantFrom("'", '"', '\\', '$', '`', '(', ')', ';', '*', ' ', '\n', 'a', 'é');
  const words = fc.sample(fc.string({ unit }), { seed: 1, numRuns: 300 });
  const output = await runProgram(['sh'], { input: sh`printf '%s\000' ${words}`.text });
  expect(output.split('\0')).toEqual([...words, '']);
});

posixTest('a program that fails or is missing is named, in one line', async () => {
  const failing = runProgram(['sh', '-c', 'echo one >&2; echo two >&2; exit 3']);
  await expect(failing).rejects.toMatchObject({ message: 'sh failed: one; two', exitCode: 3 });
  await expect(runProgram(['absent-program'])).rejects.toThrow('cannot run "absent-program": it is not on PATH');
});
