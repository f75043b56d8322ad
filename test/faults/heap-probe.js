// Loaded into a server, which then answers SIGUSR2 with what it holds after a collection.
process.on('SIGUSR2', () => {
  for (let pass = 0; pass < 2; pass++) globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  console.error(`heap: ${Math.round((heapUsed + external) / 2 ** 20)} MiB`);
});
