// What each test runner plays. It is given the kinds, so that they come the runner's way.
module.exports = async ({ cluster, client }, { Deployment, Pod, connect }) => {
  const labels = { app: 'web' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'web', image: 'web' }] } };
  const web = Deployment.of({
    metadata: { name: 'web' },
    spec: { replicas: 2, selector: { matchLabels: labels }, template },
  });
  await client.create(web);
  await cluster.clock.advance('1m');
  const overTls = await connect({ kubeconfig: cluster.kubeconfigPath });
  const refusal = await overTls.create(web).catch((error) => error.reason);
  const phases = (await overTls.list(Pod)).map(({ status }) => status.phase);
  return { phases, refusal, errors: cluster.errors };
};

module.exports.expected = { phases: ['Running', 'Running'], refusal: 'AlreadyExists', errors: [] };
