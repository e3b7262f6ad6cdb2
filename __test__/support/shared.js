'use strict';

const Bagpipe = require('../..');
const { nameOf } = require('./helpers');
const { startProcess, startThread, killPeers } = require('./peers');
const { COMMAND, RedisServer } = require('./redis');
const { describeWith } = require('./requires');

/** Gives each test a `shared` with a name of its own, and shuts down the pipes from `pipeOf` after it. */
function useLimit(optionsOf) {
  const state = { names: 0, pipes: [] };
  beforeEach(
    () => void (state.shared = { name: `limit-${process.pid}-${state.names++}`, ...optionsOf() }),
  );
  afterEach(async () => {
    await killPeers();
    await Promise.all(state.pipes.splice(0).map((pipe) => pipe.shutdown({ timeout: 0 })));
  });
  /** `shared` among the options is added to the test's. */
  state.pipeOf = (limit, options) => {
    state.pipes.push(
      new Bagpipe(limit, { ...options, shared: { ...state.shared, ...options?.shared } }),
    );
    return state.pipes.at(-1);
  };
  return state;
}

/** The same on a server, which is the state's `server`. */
function useServer(argsFor) {
  const state = useLimit(() => ({ redis: state.server.url }));
  beforeAll(async () => {
    state.server = await RedisServer.start(argsFor);
    await state.server.waitOutGrace();
  });
  afterAll(() => state.server.stop());
  return state;
}

/** Runs a suite on each back end. It gets the state, with `startPeer`. */
function describeBackEnds(suite) {
  describe('among threads', () =>
    suite(
      Object.assign(
        useLimit(() => ({})),
        { startPeer: startThread },
      ),
    ));
  describeWith([COMMAND], 'through Redis', () =>
    suite(Object.assign(useServer(), { startPeer: startProcess })),
  );
}

/**
 * A test with servers of its own, which runs beside the others in its file because it mostly waits. `body` gets
 * `own`, which awaits a server or a proxy and stops it after the test, and `pipeOf(limit, shared, options)`.
 */
function scenario(title, body) {
  const [pipes, owned] = [[], []];
  const own = async (starting) => owned[owned.push(await starting) - 1];
  const pipeOf = (limit, shared, options) => {
    pipes.push(new Bagpipe(limit, { ...options, shared: { name: 'limit', ...shared } }));
    return pipes.at(-1);
  };
  const cleanUp = async () => {
    await Promise.all(pipes.splice(0).map((pipe) => pipe.shutdown({ timeout: 0 })));
    await Promise.all(owned.splice(0).map((each) => each.stop()));
  };
  test.concurrent(title, () => body({ own, pipeOf }).finally(cleanUp));
  // A test that times out never gets to its end.
  afterAll(cleanUp);
}

/** Another spelling of an address. Pipes that use it have their own connection, as another process would. */
const apart = (url, number) => `${url}${' '.repeat(number)}`;

/** 'ran' if the pipe can start a task without waiting for another to end, and otherwise the error's name. */
const tryTask = (pipe, options) => nameOf(pipe.add(() => 'ran', { maxWait: 0, ...options }));

const failureOf = (promise) => promise.then(() => 'no failure', String);

module.exports = { useLimit, useServer, describeBackEnds, scenario, apart, tryTask, failureOf };
