'use strict';

// The ways in which a process loads the package: by name, many times, or into a startup snapshot.

const fs = require('node:fs');
const { ROOT, reportOf, start } = require('../support/helpers');
const { useTrees } = require('../support/trees');

const makeTree = useTrees();

test('an ES module can import the class by name, beside the default', async () => {
  const script = `
    import Default, { Bagpipe } from 'bagpipe-rs';
    console.log(Bagpipe === Default, await new Bagpipe(1).add(() => 'ran'));`;
  const args = ['--input-type=module', '-e', script];
  expect(await start(process.execPath, args, { cwd: ROOT }).result).toMatchObject({
    stdout: 'true ran\n',
    stderr: '',
  });
});

test('loading it afresh eleven times adds no listeners to the process, and gives no warning', async () => {
  const main = async () => {
    const counts = new Set();
    for (let load = 0; load < 11; load++) {
      for (const file of Object.keys(require.cache)) delete require.cache[file];
      const Fresh = require(ROOT);
      if (Fresh === Bagpipe) throw new Error('It was not loaded afresh');
      await new Fresh(1).push(setImmediate).push(setImmediate).onIdle();
      counts.add(process.listenerCount('beforeExit') + process.listenerCount('exit'));
    }
    console.log(counts.size);
  };
  expect(await reportOf(main)).toBe(1);
});

test('it loads while a startup snapshot is built, and works in the restored process', async () => {
  const directory = makeTree({});
  // The script of a snapshot can require only Node's own modules, so it has to be a bundle.
  const contents = `
    const Bagpipe = require(${JSON.stringify(ROOT)});
    const pipe = new Bagpipe(1, { timeout: 5, rate: { limit: 1, interval: 5 } });
    require('node:v8').startupSnapshot.setDeserializeMainFunction(async () => {
      const timedOut = new Promise((resolve) => pipe.push(() => {}, resolve));
      console.log(await pipe.map([1, 2], (n) => n * 2, { timeout: 1e6 }), (await timedOut).name);
    });`;
  const { outputFiles } = require('esbuild').buildSync({
    stdin: { contents, resolveDir: ROOT },
    bundle: true,
    platform: 'node',
    write: false,
  });
  fs.writeFileSync(`${directory}/main.js`, outputFiles[0].text);
  const env = { ...process.env, BAGPIPE_BACKEND: '' };
  const run = (...args) =>
    start(process.execPath, ['--snapshot-blob', 'blob', ...args], { cwd: directory, env }).result;
  expect(await run('--build-snapshot', 'main.js')).toMatchObject({ code: 0 });
  expect(await run()).toMatchObject({ code: 0, stdout: '[ 2, 4 ] BagpipeTimeoutError\n' });
});
