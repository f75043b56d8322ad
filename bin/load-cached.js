// Compiling is a third of a start, and Node 20 has no compile cache. This keeps V8's compiled code beside the build.
const { existsSync, readFileSync, renameSync, writeFileSync } = require('node:fs');
const { createRequire } = require('node:module');
const path = require('node:path');
const { Script } = require('node:vm');

const modules = new Map();
const uncached = new Map();

function load(filename) {
  if (modules.has(filename)) return modules.get(filename).exports;
  const cache = `${filename}.${process.versions.v8}.cache`;
  const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
  const source = `(function (exports, require, module, __filename, __dirname) {${readFileSync(filename, 'utf8')}\n})`;
  const script = new Script(source, { filename, cachedData });
  if (!cachedData || script.cachedDataRejected) uncached.set(cache, script);

  const module = { exports: {} };
  modules.set(filename, module);
  const folder = path.dirname(filename);
  const requireOutside = createRequire(filename);
  const requireAny = (name) => (name.startsWith('./') ? load(path.join(folder, name)) : requireOutside(name));
  script.runInThisContext()(module.exports, requireAny, module, filename, folder);
  return module.exports;
}

// By the end, the functions that were needed are compiled too.
process.once('exit', () => {
  try {
    for (const [cache, script] of uncached) {
      writeFileSync(`${cache}.${process.pid}`, script.createCachedData());
      renameSync(`${cache}.${process.pid}`, cache);
    }
  } catch {
    // An installation that cannot be written to only starts a little later.
  }
});

module.exports = load;
