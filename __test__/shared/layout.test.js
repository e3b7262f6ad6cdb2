'use strict';

const { nameOf, until } = require('../support/helpers');
const { OldPipe, RECORDED } = require('../support/old-pipe');
const { holder, now, startProcess } = require('../support/peers');
const { COMMAND } = require('../support/redis');
const { describeWith } = require('../support/requires');
const { tryTask, useServer } = require('../support/shared');
const V1 = require('./layout-v1.json');

/** Stores the fixture as it is, but for its times, which move up to the present. */
const RESTORE = `
  local fixture, clock = cjson.decode(ARGV[1]), redis.call('TIME')
  local shift = clock[1] * 1e6 + clock[2] - fixture.recordedAt
  for key, records in pairs(fixture.hashes) do
    for id, hex in pairs(records) do
      local record = cmsgpack.unpack((hex:gsub('..', function(byte) return string.char(tonumber(byte, 16)) end)))
      record[1] = record[1] + shift
      redis.call('HSET', key, id, cmsgpack.pack(record))
    end
  end
  for key, starts in pairs(fixture.sortedSets) do
    for id, time in pairs(starts) do redis.call('ZADD', key, string.format('%.0f', time + shift), id) end
  end`;

describeWith([COMMAND], 'the keys in Redis', () => {
  const state = useServer();
  const { pipeOf } = state;

  test('have the prefix and one tag, expire, and go when they are unused', async () => {
    const pipe = pipeOf(1, { shared: { name: 'a {b}' }, rate: { limit: 9, interval: 2000 } });
    const keys = async () => (await state.server.send('KEYS', '*a%20*')).sort();
    const { release } = await pipe.acquire();
    expect(await keys()).toEqual(['bagpipe:v2:{a%20%7Bb%7D}', 'bagpipe:v2:{a%20%7Bb%7D}:index']);
    release();
    await pipe.close();
    await until(async () => (await keys()).length === 0);
    await until(async () => (await state.server.send('PUBSUB', 'CHANNELS')).length === 0);
  });

  test('of a peer that is killed expire within its lease', async () => {
    const peer = startProcess(holder, { ...state.shared, lease: 5000 });
    await peer.hears('holding').then(peer.kill);
    const left = await state.server.send('PTTL', `bagpipe:v2:{${state.shared.name}}`);
    expect([left > 0, left <= 5001]).toEqual([true, true]);
  });

  test('of the layout v1 still count, with their slots and their starts', async () => {
    await state.server.send('EVAL', RESTORE, 0, JSON.stringify(V1));
    const pipe = pipeOf(4, { shared: { name: V1.name }, rate: { limit: 5, interval: 600_000 } });
    const attempt = (weight) => nameOf(pipe.add(() => 'ran', { weight, maxWait: 0 }));
    expect([await attempt(2), await attempt(1)]).toEqual(['BagpipeWaitError', 'ran']);

    const heavy = pipe.add(() => 'ran', { weight: 4 });
    await pipe.ready();
    expect(await state.server.send('DEL', ...Object.keys(V1.hashes))).toBe(1);
    expect([await heavy, await attempt(1)]).toEqual(['ran', 'BagpipeWaitError']);
  });

  describe('are shared with the build that began the layout v2', () => {
    let old;
    beforeEach(async () => void (old = await OldPipe.start(state.server)));
    afterEach(() => old.stop());

    test('whose slots, windows, buckets and pause all count', async () => {
      const { name, rate, calls } = RECORDED.metered;
      for (const call of calls) await old.send(call);
      const attempt = (rate, options) => {
        const pipe = pipeOf(4, { shared: { name }, rate });
        return tryTask(pipe, options).finally(() => pipe.close());
      };
      expect(await attempt()).toBe('BagpipeWaitError');
      const other = pipeOf(4, { shared: { name } });
      other.resume({ shared: true });
      await other.close();
      const [window, quota, bucket] = rate;
      const cases = [
        [undefined, { weight: 2 }],
        [undefined],
        [quota, { cost: 41 }],
        [quota, { cost: 40 }],
        [window],
        [window],
        [bucket],
        [bucket],
      ];
      const ran = [];
      for (const each of cases) ran.push((await attempt(...each)) === 'ran');
      expect(ran).toEqual([false, true, false, true, true, false, true, false]);
    });

    test('and each wakes the other, with the permissions of its manual', async () => {
      const rules = `on >secret ~bagpipe:* resetchannels &bagpipe:* +@connection +@hash +@sortedset +evalsha
        +script|load +subscribe +publish +time +exists +del +pexpireat +info +cluster|slots +role`;
      await state.server.send('ACL', 'SETUSER', 'old', ...rules.split(/\s+/));
      const redis = state.server.url.replace('//', '//old:secret@');
      const pipe = pipeOf(1, { shared: { name: RECORDED.plain.name, redis, lease: 600_000 } });
      await old.ask();
      const began = now();
      for (let round = 1; round <= 10; round++) {
        const permit = pipe.acquire();
        await pipe.ready();
        expect([old.granted, pipe.active]).toEqual([round, 0]);
        await old.release();
        const { release } = await permit;
        await old.ask();
        expect(old.granted).toBe(round);
        release();
        await until(() => old.granted > round);
      }
      // A pipe that is not woken calls after 4 s.
      expect(now() - began).toBeLessThan(20_000);
    });
  });
});
