'use strict';

// A shutdown keeps its deadline, whatever has become of Redis.

const { never, onLinux, sleep } = require('../support/helpers');
const { COMMAND, RedisServer } = require('../support/redis');
const { describeWith } = require('../support/requires');
const { scenario } = require('../support/shared');

/** Far beyond the bound below, so that neither of them can be what ends the wait. */
const PATIENT = { lease: 20_000, connectTimeout: 50_000 };
const DEADLINE = 100;
/** The promise is 250 ms. The rest is for a loaded machine. */
const SOON = 2000;

const codeOf = ({ code }) => code;

const shutDown = (pipe) =>
  Promise.race([
    pipe.shutdown({ timeout: DEADLINE }).then(() => 'returned'),
    sleep(DEADLINE + SOON).then(() => 'still waiting'),
  ]);

const FAULTS = [['down', (server) => server.kill()]];
if (onLinux() === test) FAULTS.push(['frozen', (server) => server.process.kill('SIGSTOP')]);

describeWith([COMMAND], 'shutdown returns soon after its deadline', () => {
  for (const [fault, cause] of FAULTS) {
    scenario(`when Redis is ${fault}, and tasks run and wait`, async ({ own, pipeOf }) => {
      const server = await own(RedisServer.start());
      await server.waitOutGrace();
      const pipe = pipeOf(1, { redis: server.url, ...PATIENT });
      const results = [];
      await new Promise((started) => results.push(pipe.add(() => never(started())).catch(codeOf)));
      await cause(server);
      results.push(pipe.add(never).catch(codeOf));
      expect(await shutDown(pipe)).toBe('returned');
      expect(await Promise.all(results)).toEqual(Array(2).fill('ERR_BAGPIPE_CLOSED'));
    });

    scenario(`when Redis is ${fault}, and only a release is left`, async ({ own, pipeOf }) => {
      const server = await own(RedisServer.start());
      await server.waitOutGrace();
      const pipe = pipeOf(1, { redis: server.url, ...PATIENT });
      await pipe.add(() => cause(server));
      expect(await shutDown(pipe)).toBe('returned');
    });

    scenario(
      `when Redis is ${fault} from the start, and fails ready()`,
      async ({ own, pipeOf }) => {
        const server = await own(RedisServer.start());
        await cause(server);
        const pipe = pipeOf(1, { redis: server.url, ...PATIENT });
        const ready = pipe.ready().catch(codeOf);
        expect(await shutDown(pipe)).toBe('returned');
        expect(await ready).toBe('ERR_BAGPIPE_CLOSED');
      },
    );
  }
});
