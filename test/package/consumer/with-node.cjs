const { deepStrictEqual } = require('node:assert');
const { test } = require('node:test');
const kinds = require('pinnace/client');
const { withCluster } = require('pinnace/testing');
const play = require('./scenario.cjs');

void test(
  'a cluster',
  withCluster(async (context) => deepStrictEqual(await play(context, kinds), play.expected)),
);
