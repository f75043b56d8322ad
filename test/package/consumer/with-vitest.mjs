import * as kinds from 'pinnace/client';
import { clusterFixtures } from 'pinnace/testing';
import play from './scenario.cjs';

test.extend(clusterFixtures())('a cluster', async ({ cluster, client }) => {
  expect(await play({ cluster, client }, kinds)).toStrictEqual(play.expected);
});
