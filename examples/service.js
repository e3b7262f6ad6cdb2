'use strict';

// A gateway in front of an HTTP service that can take 16 requests at once. No tenant gets more than its
// share, the metrics are at /metrics, and after SIGTERM every request that has arrived gets an answer.
//
//   node examples/service.js <upstream> [--port=8080] [--grace=10000]

const { once } = require('node:events');
const http = require('node:http');
const { setTimeout: sleep } = require('node:timers/promises');
const { parseArgs } = require('node:util');
const { Gauge, Histogram, register } = require('prom-client');
const Bagpipe = require('..');

const { values, positionals } = parseArgs({
  options: {
    port: { type: 'string', default: '8080' },
    grace: { type: 'string', default: '10000' },
  },
  allowPositionals: true,
});
if (!URL.canParse(positionals[0]) || !/^\d+$/.test(values.grace)) {
  console.error('Give the URL of the upstream service, and any grace in milliseconds.');
  process.exit(1);
}
const upstream = new URL(positionals[0]).href.replace(/\/$/, '');

const pipe = new Bagpipe(16, {
  perKey: { limit: 4, maxQueue: 8, fair: true },
  maxWait: 30_000,
  timeout: 30_000,
});

// Clients choose the tenant, so it is not a label: each new value would be a new time series.
const labelNames = ['outcome'];
const waits = new Histogram({
  name: 'gateway_wait_seconds',
  help: 'Time in the queue',
  labelNames,
});
const runs = new Histogram({ name: 'gateway_run_seconds', help: 'Time upstream', labelNames });
pipe.on('settled', ({ outcome, attempts, waitMs, runMs }) => {
  waits.observe({ outcome }, waitMs / 1000);
  if (attempts > 0) runs.observe({ outcome }, runMs / 1000);
});
new Gauge({
  name: 'gateway_requests',
  help: 'Requests that are in the gateway now',
  labelNames: ['state'],
  collect() {
    const { running, waiting } = pipe.stats();
    this.set({ state: 'running' }, running);
    this.set({ state: 'waiting' }, waiting);
  },
});

const PASSED_ON = new Set(['content-type', 'location', 'retry-after']);

/** @type {Record<string, number>} */
const STATUS_BY_CODE = {
  ERR_BAGPIPE_REFUSED: 429,
  ERR_BAGPIPE_MAX_WAIT: 503,
  ERR_BAGPIPE_CLOSED: 503,
  ERR_BAGPIPE_TIMEOUT: 504,
};

/** @typedef {{ status: number, headers?: http.OutgoingHttpHeaders, body?: string | Buffer }} Answer */

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<Answer>}
 */
async function forward(path, signal) {
  const reply = await fetch(upstream + path, { signal, redirect: 'manual' });
  const headers = Object.fromEntries([...reply.headers].filter(([name]) => PASSED_ON.has(name)));
  return { status: reply.status, headers, body: Buffer.from(await reply.arrayBuffer()) };
}

/**
 * @param {http.IncomingMessage} request
 * @param {AbortSignal} signal Aborted if the client goes away.
 * @returns {Promise<Answer>}
 */
async function answer({ method, url = '', headers }, signal) {
  if (method !== 'GET' || !url.startsWith('/')) return { status: 400 };
  if (url.split('?')[0] === '/metrics') {
    const body = await register.metrics();
    return { status: 200, headers: { 'content-type': register.contentType }, body };
  }
  const options = { key: String(headers['x-tenant'] ?? 'anonymous'), label: url, signal };
  return pipe
    .add((context) => forward(url, context.signal), options)
    .catch(({ code }) => ({
      status: STATUS_BY_CODE[code] ?? 502,
      headers: { 'retry-after': '1' },
    }));
}

const server = http.createServer(async (request, response) => {
  const departure = new AbortController();
  response.on('close', () => departure.abort());
  const { status, headers, body } = await answer(request, departure.signal);
  if (!server.listening) response.setHeader('connection', 'close');
  response.on('finish', () => server.listening || request.socket.end());
  // `server.close()` drops a connection whose response has been ended, even if that is not yet sent.
  response.writeHead(status, headers).write(body ?? '', () => response.end());
});

server.listen(Number(values.port), '127.0.0.1', () => {
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  console.log(`Listening on http://127.0.0.1:${port}`);
});

// For half the grace, the queue is still served. Then what waits gets a 503, and at the end so does what runs.
process.once('SIGTERM', async () => {
  const half = Number(values.grace) / 2;
  const closed = once(server.close(), 'close');
  await Promise.race([closed, sleep(half, null, { ref: false })]);
  await pipe.shutdown({ timeout: half });
  await Promise.race([closed, sleep(1000, null, { ref: false })]);
  // What is left are clients that never finished a request, or do not read the answer.
  server.closeAllConnections();
});
