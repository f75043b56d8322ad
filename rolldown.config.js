import { defineConfig } from 'rolldown';
import { descriptions } from './tools/build/descriptions.js';
import { notices } from './tools/build/notices.js';

export default defineConfig({
  input: {
    index: 'src/cluster/index.ts',
    cli: 'src/cli/main.ts',
    // Programs that run in another thread or process; source finds them with distFile().
    'sqlite-worker': 'src/store/sqlite-worker.ts',
    'socket-helper': 'src/node/drivers/runc/socket-helper.ts',
  },
  platform: 'node',
  plugins: [descriptions, notices],
  external: ['libsql', '@lydell/node-pty'],
  transform: { target: 'node20.19' },
  output: { dir: 'dist', cleanDir: true, chunkFileNames: 'chunks/[name]-[hash].js', comments: { jsdoc: false } },
});
