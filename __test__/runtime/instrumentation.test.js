'use strict';

// What a process may have installed around a pipe: hooks, stores, fakes and handlers.

const { ROOT, reportOf, start } = require('../support/helpers');

test.each([
  ['fake timers', "const undo = require('@sinonjs/fake-timers').install().uninstall"],
  ['a stub of the clock', 'performance.now = () => 1; const undo = () => delete performance.now'],
])('time passes after the package was loaded under %s', async (_, install) => {
  const script = `${install};
    const Bagpipe = require(${JSON.stringify(ROOT)});
    undo();
    new Bagpipe(1, { timeout: 20 }).push(() => {}, ({ name }) => console.log(name));`;
  const { stdout } = await start(process.execPath, ['-e', script], { cwd: ROOT }).result;
  expect(stdout).toBe('BagpipeTimeoutError\n');
});

test('a pipe does not keep alive the AsyncLocalStorage store that it is in', async () => {
  const main = async () => {
    const storage = new (require('node:async_hooks').AsyncLocalStorage)();
    const stores = [];
    const request = () => {
      const store = { pipe: new Bagpipe(4, { adaptive: true, timeout: 50 }) };
      stores.push(new WeakRef(store));
      return storage.run(store, () => store.pipe.add(() => {}));
    };
    await Promise.all(Array.from({ length: 200 }, request));
    let alive = Infinity;
    for (let round = 0; round < 100 && alive > 2; round++) {
      await sleep(20);
      gc();
      alive = stores.filter((store) => store.deref()).length;
    }
    console.log(alive);
  };
  expect(await reportOf(main, { flags: ['--expose-gc'] })).toBeLessThanOrEqual(2);
});

test('an async hook may read a pipe', async () => {
  const main = async () => {
    const pipe = new Bagpipe(2, { timeout: 5000, rate: { limit: 50, interval: 5 } });
    let most = 0;
    const init = () => void (most = Math.max(most, pipe.size));
    require('node:async_hooks').createHook({ init }).enable();
    const results = await Promise.all(Array.from({ length: 200 }, (_, n) => pipe.add(() => n)));
    console.log(JSON.stringify([results.every((result, n) => result === n), most]));
  };
  expect(await reportOf(main)).toEqual([true, 198]);
});

test("instant tasks in a handler of 'beforeExit' do not keep the process going", async () => {
  const main = () => {
    const pipe = new Bagpipe(4);
    let rounds = 0;
    process.on('beforeExit', () => {
      if (++rounds < 100) for (let n = 0; n < 200; n++) pipe.add(() => {});
    });
    process.on('exit', () => console.log(rounds));
  };
  expect(await reportOf(main)).toBe(1);
});
