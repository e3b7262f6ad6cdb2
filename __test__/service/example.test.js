'use strict';

const { once } = require('node:events');
const http = require('node:http');
const path = require('node:path');
const { text } = require('node:stream/consumers');
const { ROOT, onLinux, start, until } = require('../support/helpers');

/** Starts the gateway before an upstream that answers only when the test says so. */
async function startGateway(...flags) {
  const held = [];
  const upstream = http.createServer(({ url }, response) =>
    held.push((body = url) => response.end(body)),
  );
  await once(upstream.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${upstream.address().port}`;
  const child = start(process.execPath, [
    path.join(ROOT, 'examples/service.js'),
    origin,
    '--port=0',
    ...flags,
  ]);
  await until(() => child.output.stdout.endsWith('\n'));
  const [address] = /http:\S+/.exec(child.output.stdout);
  const agent = new http.Agent({ keepAlive: true });
  async function get(url, tenant = '', options = { agent }) {
    const [response] = await once(
      http.get(address + url, { headers: { 'x-tenant': tenant }, ...options }),
      'response',
    );
    return [response.statusCode, await text(response)];
  }
  const metric = async (name) =>
    Number((await get('/metrics'))[1].split(`\n${name} `)[1]?.split('\n')[0]);
  async function terminate() {
    child.kill('SIGTERM');
    await until(() =>
      get('/metrics', '', { agent: false }).then(
        () => false,
        () => true,
      ),
    );
  }
  async function ending() {
    const { code, stderr } = await child.result;
    agent.destroy();
    upstream.closeAllConnections();
    await once(upstream.close(), 'close');
    return { code, stderr };
  }
  return { address, held, get, metric, terminate, ending };
}

const paths = (count) => Array.from({ length: count }, (_, n) => `/${n}`);

onLinux()(
  'the service sheds one tenant, serves another, and answers all that it took on',
  async () => {
    const { held, get, metric, terminate, ending } = await startGateway('--grace=100000');
    const noisy = paths(20).map((url) => get(url, 'noisy'));
    await until(async () => (await metric('gateway_wait_seconds_count{outcome="refused"}')) === 8);
    await until(() => held.length === 4);

    const quiet = get('/quiet', 'quiet');
    await until(() => held.length === 5);
    held.pop()();
    expect(await quiet).toEqual([200, '/quiet']);
    expect(await metric('gateway_run_seconds_count{outcome="fulfilled"}')).toBe(1);
    expect(await metric('gateway_run_seconds_sum{outcome="fulfilled"}')).toBeGreaterThan(0);
    expect(await metric('gateway_requests{state="waiting"}')).toBe(8);

    await terminate();
    for (let answered = 0; answered < 12; answered++) {
      await until(() => held.length > 0);
      held.shift()();
    }
    const answers = await Promise.all(noisy);
    expect(answers.filter(([status, body], n) => status === 200 && body === `/${n}`)).toHaveLength(
      12,
    );
    expect(answers.filter(([status]) => status === 429)).toHaveLength(8);
    expect(await ending()).toEqual({ code: 0, stderr: '' });
  },
);

onLinux()('if the upstream hangs, the service still answers each request, and exits', async () => {
  const { get, metric, terminate, ending } = await startGateway('--grace=200');
  const requests = paths(6).map((url) => get(url, 'tenant'));
  await until(async () => (await metric('gateway_requests{state="waiting"}')) === 2);
  await terminate();
  expect(await Promise.all(requests)).toEqual(Array(6).fill([503, '']));
  expect(await ending()).toEqual({ code: 0, stderr: '' });
});

onLinux()('an answer that is still being sent at SIGTERM arrives whole', async () => {
  const { address, held, terminate, ending } = await startGateway('--grace=100000');
  const responding = once(http.get(address), 'response');
  await until(() => held.length > 0);
  held[0]('x'.repeat(3e7));
  const [response] = await responding;
  await terminate();
  expect((await text(response)).length).toBe(3e7);
  expect(await ending()).toEqual({ code: 0, stderr: '' });
});
