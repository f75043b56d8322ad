import { readFile } from 'node:fs/promises';
import { basename } from 'node:path';
import { tarOf } from './image-archive.ts';
import { findProgram, run } from './programs.ts';

/** An image layer with programs of this machine in /bin, and the libraries that they need. */
export async function programLayer(...names: string[]): Promise<Buffer> {
  const programs = names.map((name) => findProgram(name) ?? name);
  const libraries = new Set((await run('ldd', programs)).match(/\/\S+(?= \(0x)/g));
  const item = async (from: string, path: string) => ({ path, mode: 0o755, content: await readFile(from) });
  return tarOf(
    await Promise.all([
      ...programs.map((program) => item(program, `bin/${basename(program)}`)),
      ...[...libraries].map((library) => item(library, library.slice(1))),
    ]),
  );
}
