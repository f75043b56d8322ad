import { readFileSync } from 'node:fs';
import { basename } from 'node:path';

const files = ['dashboard/index.html', 'dashboard/page.css', 'node_modules/@xterm/xterm/css/xterm.css'];

/** Puts the dashboard's other files beside its script. */
export const pageFiles = {
  name: 'page-files',
  generateBundle() {
    for (const path of files) this.emitFile({ type: 'asset', fileName: basename(path), source: readFileSync(path) });
  },
};
