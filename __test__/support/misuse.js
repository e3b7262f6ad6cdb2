'use strict';

// node misuse.js [calls]
//
// Calls everything that the addon exports with wrong and stale values, and then ends workers with
// work in flight. It must exit normally. Run it in an empty directory, which is all that it can walk.

const { once } = require('node:events');
const { Worker, isMainThread, parentPort } = require('node:worker_threads');
const native = require('../../lib/backend').expectNative('This test');
const { randomFrom } = require('../soak/random');
const { sleep } = require('./helpers');

const { below, pick } = randomFrom(20_270_102);

// Some of the owners throw when they are woken.
process.on('uncaughtException', (error) => error instanceof SyntaxError || console.error(error));

const detached = Buffer.alloc(8);
structuredClone(detached.buffer, { transfer: [detached.buffer] });

const NUMBERS = [
  0,
  0,
  1,
  1,
  2,
  3,
  66,
  130,
  -1,
  0.5,
  NaN,
  Infinity,
  -Infinity,
  2 ** 24,
  2 ** 32,
  2 ** 53,
  1e308,
];
const OTHERS = [
  ...[
    undefined,
    null,
    true,
    '',
    'name',
    '\0',
    '\ud800',
    '[',
    1n,
    Symbol(),
    () => {},
    {},
    [],
    [0],
    [[0, 0]],
    [[NaN, 1]],
  ],
  ...[Buffer.alloc(0), Buffer.alloc(9, 0xff), detached, new Float64Array(1), Array(2 ** 32 - 1)],
  new Proxy({}, { get: () => JSON.parse('{') }),
];
const instances = [];
const number = () => pick(...NUMBERS);
const anything = () =>
  pick(
    number,
    number,
    () => pick(...OTHERS),
    () => instances[below(instances.length)],
  )();

/** Mostly valid, so that calls get past the first check. */
const spoilt = (valid) =>
  Object.fromEntries(
    Object.entries(valid).map(([key, value]) => [key, below(12) ? value : anything()]),
  );
const owner = () => pick({ wake() {} }, {}, { wake: 5 });
const shared = () =>
  pick(undefined, spoilt({ name: 'name', lease: number(), connectTimeout: number() }));
const walkOptions = () =>
  spoilt({
    kinds: 'fd',
    read: true,
    hash: pick('xxh3', undefined),
    stats: true,
    maxSize: number(),
    relative: false,
    exclude: [],
    include: ['*'],
    gitignore: true,
    maxDepth: number(),
    followSymlinks: true,
    limit: number(),
  });

const PLAUSIBLE = {
  Pipe: () => [owner(), shared()],
  FileReader: () => [owner(), pick('md5', undefined)],
  Walker: () => ['.', walkOptions(), owner()],
  EventLoop: () => [owner()],
  request: () => [number(), 'name'],
  take: () => [Buffer.alloc(9)],
};

function argumentsFor(name) {
  const args = below(4)
    ? (PLAUSIBLE[name]?.() ?? [below(4), number()])
    : Array.from({ length: below(5) }, anything);
  return args.map((arg) => (below(20) ? arg : anything()));
}

const { Op, Flag, Layout } = native;
const integers = new Int32Array(native.memory, 0, Layout.Integers);
const numbers = new Float64Array(native.memory, integers.byteLength, Layout.Numbers);

/** Any op, with operands that are mostly small, on a pipe that mostly exists. */
function callThroughRegisters() {
  const pipe = pick(...instances.filter((instance) => instance instanceof native.Pipe));
  const op = below(Object.keys(Op).length + 1) | pick(0, Flag.StackTested);
  const operand = () => pick(below(4), below(4), -1, -2, number());
  integers.set([op, below(20) ? pipe?.id : number(), operand(), operand()]);
  for (let index = 0; index < 24; index++) numbers[index] = pick(0, 1, 1, 2, number());
  native.call();
}

async function misuse(calls) {
  const exported = Object.entries(native).filter(([, value]) => typeof value === 'function');
  const methods = exported.flatMap(([, { prototype = {} }]) =>
    Object.entries(Object.getOwnPropertyDescriptors(prototype)).map(([name, { value, get }]) => [
      name,
      value ?? get,
      prototype,
    ]),
  );
  const report = { returned: 0, threw: 0, panicked: 0 };
  for (let call = 0; call < calls; call++) {
    try {
      if (below(20) === 0) {
        const [name, Class] = pick(...exported);
        instances[below(12)] = below(9)
          ? new Class(...argumentsFor(name))
          : Class(...argumentsFor(name));
      } else if (below(2) === 0) {
        callThroughRegisters();
      } else {
        const [name, method, prototype] = pick(...methods);
        const self = pick(
          ...instances.filter((instance) => Object.getPrototypeOf(instance ?? 0) === prototype),
        );
        method.apply(below(9) ? self : anything(), argumentsFor(name));
      }
      report.returned++;
    } catch (error) {
      report[/panick/.test(error.message) ? 'panicked' : 'threw']++;
    }
    if (call % 2000 === 0) await sleep(2).then(globalThis.gc);
  }
  return report;
}

async function main() {
  const calls = Number(process.argv[2] ?? 200_000);
  const report = await misuse(isMainThread ? calls : calls / 20);
  if (!isMainThread) return parentPort.postMessage('done');
  for (let round = 0; round < 3; round++) {
    const worker = new Worker(__filename, { argv: [calls] });
    await once(worker, 'message');
    await worker.terminate();
  }
  // Some of the pipes have been given deadlines that are years away.
  process.stdout.write(`${JSON.stringify(report)}\n`, () => process.exit());
}

main();
