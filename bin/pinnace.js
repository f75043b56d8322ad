#!/usr/bin/env node
require('./load-cached.js')(require.resolve('../dist/programs/cli.cjs'));
