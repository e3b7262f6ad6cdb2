'use strict';

/** Puts each test of the file on Jest's fake timers. */
function useFakeTime() {
  beforeEach(() => jest.useFakeTimers());
  afterEach(() => jest.restoreAllMocks().useRealTimers());
}

/** Milliseconds on the fake clock since the test began. */
const clock = () => performance.now();

const tick = (millis) => jest.advanceTimersByTimeAsync(millis);

const fail = (error) => () => Promise.reject(error);

/** Lets the fake clock run until each of the promises has settled. */
async function finish(promises) {
  const all = Promise.all(promises);
  await Promise.allSettled([all, jest.runAllTimersAsync()]);
  return all;
}

module.exports = { useFakeTime, clock, tick, fail, finish };
