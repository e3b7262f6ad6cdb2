'use strict';

// A whole script, timed from before it loads its limiter until its last task has ended. It loads nothing else, so
// that nothing is warm: node script.js <package> <push or add> <count>

const [name, member, text] = process.argv.slice(2);
const [count, limit] = [Number(text), 10];

const began = process.hrtime.bigint();
let left = count;

function onEnd() {
  if (--left === 0) console.log(Number(process.hrtime.bigint() - began) / 1e6);
}

const loaded = require(name);
if (member === 'push') {
  const pipe = new loaded(limit);
  const task = (/** @type {() => void} */ callback) => setImmediate(callback);
  for (let index = 0; index < count; index++) pipe.push(task, onEnd);
} else {
  const pipe = name === 'p-limit' ? { add: loaded.default(limit) } : new loaded(limit);
  const task = () => new Promise((resolve) => setImmediate(resolve));
  for (let index = 0; index < count; index++) pipe.add(task).then(onEnd);
}
