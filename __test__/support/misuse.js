'use strict';

// node misuse.js [calls]
//
// Calls everything that the addon exports with wrong and stale values, and then ends workers with
// work in flight. It must exit normally. Run it in an empty directory, which is all that it can walk.

const { once } = require('node:events');
const { Worker, isMainThread, parentPort } = require('node:worker_threads');
const { backend, expectNative } = require('../../lib/backend');
const { Op, Int, Layout } = require('../../lib/scheduler/codes');
const { writeKeyLimits, writeSettings } = require('../../lib/scheduler/operands');
const { toSettings, readOptions } = require('../../lib/options/pipe-options');
const { randomFrom } = require('../soak/random');
const { sleep } = require('./helpers');

const native = expectNative('This test');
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
// Without `redis`, the limit is among threads, and nothing is connected to.
const shared = () => spoilt({ name: 'name', lease: number(), connectTimeout: number() });
const walkOptions = () =>
  spoilt({
    kinds: 'fd',
    read: true,
    decodeUtf8: true,
    hash: pick('xxh3', undefined),
    stats: true,
    maxSize: number(),
    relative: false,
    exclude: [],
    include: ['*'],
    gitignore: pick(undefined, spoilt({ configs: [] })),
    maxDepth: number(),
    followSymlinks: true,
    limit: number(),
  });

const rate = { limit: 3, interval: 2, counts: 'cost' };
const SETTINGS = [
  {},
  { timeout: 1, maxWait: 2, refuse: true },
  { rate: [rate, { ...rate, burst: 2 }], adaptive: true },
  { perKey: { limit: 1, maxQueue: 2, fair: true, rate, adaptive: true, overrides() {} } },
].map((options) => toSettings(readOptions(options, 2)));

/** Puts settings, or the limits of a key, in the registers. Now and then one number is wrong. */
function writeList(isForKey) {
  const settings = pick(...SETTINGS);
  if (isForKey) writeKeyLimits(pick(undefined, settings.limits, settings.perKey.limits));
  else writeSettings(settings, below(2) === 0);
  if (below(4) === 0) backend.list[below(24)] = number();
}

const PLAUSIBLE = {
  open: () => writeList() ?? [owner()],
  SharedPipe: () => writeList() ?? [owner(), shared()],
  trustByDefault: () => ['name'],
  FileReader: () => [owner(), pick('md5', undefined)],
  Walker: () => ['.', walkOptions(), owner()],
  request: () => [number(), 'name'],
  take: () => [Buffer.alloc(9)],
};

function argumentsFor(name) {
  const args = below(4)
    ? (PLAUSIBLE[name]?.() ?? [below(4), number()])
    : Array.from({ length: below(5) }, anything);
  return args.map((arg) => (below(20) ? arg : anything()));
}

/** Some have been dropped or collected since, and some of their ids given to other pipes. */
const pipes = [];

function openPipe() {
  const args = argumentsFor('open');
  pipes[below(6)] = { id: native.open(...args), owner: pick(args[0], args[0], null) };
}

const carriedOut = new Set();

/** Any op, with operands that are mostly small, on a pipe that mostly exists. */
function callThroughRegisters() {
  const { ints, floats, text } = backend;
  const pipe = pick(...pipes, ...instances.filter((each) => each instanceof native.SharedPipe));
  const op = below(4) ? below(Object.keys(Op).length + 1) : pick(Op.Submit, Op.SubmitWithOptions);
  for (let index = 0; index < Layout.Ints; index++) ints[index] = below(9) ? below(3) : number();
  for (let index = 0; index < Layout.Floats; index++) floats[index] = pick(0, 1, 1, 2, number());
  text[0] = pick(97, 98, 0xd800);
  writeList(op !== Op.Configure);
  ints[Int.Op] = op;
  ints[Int.Pipe] = below(20) ? pipe?.id : number();
  ints[Int.Requests] = below(9) ? below(4) : number();
  ints[Int.Ticket] = pick(below(4), below(16), number());
  ints[Int.Key] = pick(-1, 1, 1, number());
  native.call();
  carriedOut.add(op);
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
      } else if (below(200) === 0) {
        openPipe();
      } else if (below(3) > 0) {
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
  return { ...report, missedOps: Object.keys(Op).filter((name) => !carriedOut.has(Op[name])) };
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
  // Some of the readers and shared pipes still keep the process alive.
  process.stdout.write(`${JSON.stringify(report)}\n`, () => process.exit());
}

main();
