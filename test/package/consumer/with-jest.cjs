const { join } = require('node:path');
const kinds = require('pinnace/client');
const { withCluster } = require('pinnace/testing');
const play = require('./scenario.cjs');

const body = async (context) => expect(await play(context, kinds)).toStrictEqual(play.expected);

test('in memory', withCluster(body));
test('on disk', withCluster(body, { dataDir: join(__dirname, 'jest-data') }));
test.each(Object.keys(require('pinnace/package.json').exports))('%s can be required', (name) => {
  expect(Object.keys(require(name.replace('.', 'pinnace')))).not.toEqual([]);
});
