'use strict';

// Random reads and writes of `pipe.queue` must do to us what they do to the original's array.

const fc = require('fast-check');

const position = fc.integer({ min: -7, max: 7 });
const step = fc.tuple(
  fc.constantFrom(
    ...['task', 'task', 'task', 'end', 'end', 'peek', 'at', 'list', 'find', 'shift', 'pop', 'push'],
    ...[
      'unshift',
      'insert',
      'remove',
      'move',
      'replace',
      'reverse',
      'generic',
      'swap',
      'filter',
      'shorten',
    ],
  ),
  position,
  position,
);

function trace(Bagpipe, steps) {
  const [pipe, log, running] = [new Bagpipe(1), [], []];
  let count = 0;
  const method = (id, done) => running.push(done) && log.push(`start ${id}`);
  const entry = () => ({ method, args: [count++, () => {}] });
  const ids = (entries) => [entries].flat().map((found) => found?.args?.[0] ?? found);
  const actions = {
    task: () => void pipe.push(method, count++),
    end: () => pipe.queue.length > 0 && running.shift()(),
    peek: (queue, a) => queue[a],
    at: (queue, a) => queue.at(a),
    list: (queue) => [...queue],
    find: (queue, a) => queue.indexOf(queue[a]),
    shift: (queue) => queue.shift(),
    pop: (queue) => queue.pop(),
    push: (queue) => queue.push(entry(), entry()),
    unshift: (queue) => queue.unshift(entry(), entry()),
    insert: (queue, a) => queue.splice(a, 0, entry()),
    remove: (queue, a, b) => queue.splice(a, b),
    move: (queue, a, b) => queue.splice(a, 0, ...queue.splice(b, 2)),
    replace: (queue, a) => a in queue && (queue[a] = entry()),
    swap: (queue, a, b) =>
      a in queue && b in queue && ([queue[a], queue[b]] = [queue[b], queue[a]]),
    reverse: (queue) => void queue.reverse(),
    generic: (queue, a, b) => Array.prototype.splice.call(queue, a, b),
    filter: (queue, a) => void (pipe.queue = queue.filter(({ args }) => args[0] % a)),
    shorten: (queue, a) => (queue.length = Math.min(Math.abs(a), queue.length)),
  };
  actions.task();
  for (const [name, a, b] of steps)
    log.push([name, ids(actions[name](pipe.queue, a, b)), pipe.queue.length]);
  while (running.length > 0) running.shift()();
  return log;
}

test('random array operations leave the same trace', () => {
  const [ours, original] = [require('../..'), require('bagpipe-original')];
  const property = fc.property(fc.array(step, { size: 'medium', maxLength: 60 }), (steps) => {
    expect(trace(ours, steps)).toEqual(trace(original, steps));
  });
  fc.assert(property, { seed: 20_270_102, numRuns: 1500 });
});
