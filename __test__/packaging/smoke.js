'use strict';

// A quick use of each part, for runtimes that cannot run Jest. Its argument is the back end to expect.

const assert = require('node:assert');
const { setTimeout: sleep } = require('node:timers/promises');
const Bagpipe = require('../../dist/node/bagpipe-rs.js');

const codeOf = (promise) => promise.catch(({ code }) => code);
const makeShared = () => new Bagpipe(1, { shared: { name: 'smoke' } });

async function main() {
  assert.equal(Bagpipe.backend, process.argv.at(-1));
  const pipe = new Bagpipe(2, {
    perKey: 1,
    rate: { limit: 50, interval: 10 },
    retry: { retries: 1, delay: 1 },
  });
  let settled = 0;
  pipe.on('settled', () => settled++);
  assert.equal(await new Promise((resolve) => pipe.push((done) => done(7), resolve)), 7);
  const double = (n, _, { attempt }) => (attempt === 1 ? Promise.reject() : 2 * n);
  assert.equal((await pipe.map(Array(100).keys(), double, { key: (n) => n % 3 }))[99], 198);
  assert.equal(await codeOf(pipe.add(() => sleep(500), { timeout: 5 })), 'ERR_BAGPIPE_TIMEOUT');
  await pipe.acquire();
  await pipe.shutdown({ timeout: 5 });
  assert.equal(settled, 103);

  const backlog = new Bagpipe(1).push((done) => setTimeout(done));
  for (let count = 0; count < 100_000; count++) backlog.push((done) => done());
  await backlog.onIdle();
  assert.equal((await backlog.map(Array(100_000), Number)).length, 100_000);

  if (Bagpipe.backend === 'wasm') {
    assert.throws(makeShared, { code: 'ERR_BAGPIPE_NO_ADDON' });
  } else {
    const { readFile, walk } = require('../../fs.js');
    assert.match(await makeShared().add(() => readFile(__filename, 'utf8')), /quick use/);
    assert.equal((await walk(__dirname, { include: 'smoke.js' }).toArray()).length, 1);
  }
  console.log(`${Bagpipe.backend}: passed`);
}

process.exitCode = 1;
main().then(() => (process.exitCode = 0));
