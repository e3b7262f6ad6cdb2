'use strict';

// One round of the soak: a pipe with random options, and a random mixture of tasks that misbehave.

const assert = require('node:assert');
const Bagpipe = require('../..');
const { hashFile, readFile, walk } = require('../../fs');
const { ROOT, never, sleep } = require('../support/helpers');

const TIMEOUT = 30;
const EXPECTED = /^(Planned|Abort|BagpipeTimeout|BagpipeWait|BagpipeClosed|TooMuchAsyncCall)Error$/;
const planned = () => Object.assign(new Error('planned'), { name: 'PlannedError' });
const expectKnown = (error) => assert.match(error.name, EXPECTED, error);

/** Returns how many tasks it gave the pipe. */
async function localRound({ below, pick, sometimes }) {
  const limit = pick(2, 3, 10);
  const rateOf = () =>
    sometimes({
      limit: 5 + below(50),
      interval: 1 + below(10),
      counts: sometimes('cost'),
      burst: sometimes(3),
    });
  const overrides = sometimes((key) => key === '1' && { limit: 1, rate: rateOf() });
  const options = {
    timeout: TIMEOUT,
    rate: rateOf(),
    perKey: sometimes({
      limit: 2,
      rate: rateOf(),
      maxQueue: sometimes(9),
      fair: sometimes(true),
      adaptive: sometimes(true),
      overrides,
    }),
    retry: sometimes({ retries: 1, delay: 1, after: () => sometimes(2) }),
    adaptive: sometimes({ overloaded: () => below(2) === 0 }),
    onTimeout: sometimes('hold'),
    maxWait: sometimes(40),
    refuse: sometimes(true),
    ratio: 9,
  };
  const pipe = new Bagpipe(limit, options);
  const countsCost = [options.rate, options.perKey?.rate].some((rate) => rate?.counts === 'cost');
  const takesCost = countsCost || options.perKey?.overrides !== undefined;
  const keyOf = () => sometimes(below(3)) ?? null;
  const controller = new AbortController();
  const outcomes = [];
  const events = sometimes({
    fulfilled: 0,
    failed: 0,
    timedOut: 0,
    expired: 0,
    refused: 0,
    aborted: 0,
  });
  if (events) pipe.on('settled', ({ outcome }) => events[outcome]++);
  let isClosed = false;

  // A task is surely holding its slot until it ends or its time is up.
  const running = new Set();
  function begin(weight = 1) {
    const now = performance.now();
    const run = { weight, since: now };
    running.add(run);
    const holding = [...running].filter(({ since }) => since > now - TIMEOUT / 3);
    overruns += Number(
      holding.reduce((sum, { weight }) => sum + weight, 0) > limit &&
        pipe.stats().timedOut === 0 &&
        !isClosed,
    );
    overruns += Number(pipe.active > limit);
    return () => running.delete(run);
  }
  let overruns = 0;

  const work = (weight, { setCost }) => {
    const end = begin(weight);
    const body = pick(
      options.onTimeout ? () => sleep(TIMEOUT + 5) : never,
      () => sleep(1).then(() => setCost(below(9))),
      () => sleep(below(3)),
      () => Promise.reject(planned()),
      () => readFile(__filename),
      () => hashFile(__filename, 'sha1'),
      async () => {},
    );
    return body().finally(end);
  };
  const termsOf = () => ({
    priority: sometimes(below(3)),
    key: keyOf(),
    weight: sometimes(2),
    cost: takesCost ? sometimes(below(5)) : undefined,
    retry: sometimes({ retries: 2, delay: 1 }),
    signal: sometimes(controller.signal),
  });
  const promised = (promise) => {
    const outcome = { calls: 0, most: 1 };
    outcomes.push(outcome);
    promise.catch(expectKnown).then(() => outcome.calls++);
  };

  function push() {
    const how = pick('now', 'later', 'twice', 'throw', 'hang', 'read');
    const outcome = { calls: 0, most: how === 'twice' ? 2 : 1 };
    outcomes.push(outcome);
    const task = (done) => {
      const end = begin();
      const finish = (error) => end() + done(error);
      if (how === 'now') finish();
      else if (how === 'read') readFile(__filename, finish);
      else if (how === 'later') setImmediate(finish);
      else if (how === 'twice') setImmediate(() => finish() + finish());
      else if (how === 'hang' && options.onTimeout) setTimeout(() => end() + done(), TIMEOUT + 5);
      else if (how === 'throw') throw (end(), planned());
    };
    const callback = (error) => ++outcome.calls && error && expectKnown(error);
    try {
      pipe.push(task, callback);
    } catch (error) {
      callback(error);
    }
  }

  const add = (terms) => promised(pipe.add((context) => work(terms.weight, context), terms));
  const hold = ({ retry: _, ...terms }) =>
    promised(pipe.acquire(terms).then(({ release }) => sleep(below(3)).then(release)));
  const map = (terms) =>
    promised(
      pipe.map(
        pick(Array(9), walk(`${ROOT}/lib`, { read: true })),
        (_, __, context) => work(terms.weight, context),
        terms,
      ),
    );
  async function takeSome(terms) {
    for await (const _ of pipe.mapIterable(
      Array(9),
      (_, __, context) => work(terms.weight, context),
      terms,
    ))
      if (below(4) === 0) break;
  }
  const rarely = () =>
    pick(
      () => controller.abort(),
      () => pipe.clear(),
      () => pipe.clear({ key: below(3) }),
      () => pipe.pause(below(5), sometimes({ key: below(3) })),
      () => pipe.resume(),
      () =>
        walk(ROOT + '/src', { read: 'utf8', hash: 'xxh3', stats: true, gitignore: true }).next(),
      () => map({ ...termsOf(), settled: sometimes(true) }),
      () => pipe.running(),
      () => promised(takeSome(termsOf())),
    )();

  for (let count = below(200); count > 0; count--) {
    pick(push, push, push, push, add, add, add, add, hold, rarely)(termsOf());
    if (below(10) === 0) await sleep(below(3));
  }
  isClosed = below(4) === 0;
  if (isClosed) await pipe.shutdown({ timeout: sometimes(below(9)) });
  do await pipe.onIdle().then(() => sleep(1));
  while (outcomes.some(({ calls }) => calls === 0));

  assert.equal(overruns, 0, 'the limit was broken');
  assert(
    outcomes.every(({ calls, most }) => calls <= most),
    'a task was settled twice',
  );
  const stats = pipe.stats();
  assert.deepEqual([stats.running, stats.waiting, pipe.active, pipe.running()], [0, 0, 0, []]);
  for (const name of events ? ['failed', 'expired', 'refused', 'aborted'] : [])
    assert.equal(events[name], stats[name], name);
  return outcomes.length;
}

module.exports = { localRound };
