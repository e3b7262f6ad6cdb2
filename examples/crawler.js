'use strict';

// A polite crawler: each host gets two requests at a time and five a second, and one that asks for a pause
// with Retry-After holds up no other. It follows links within the sites that it is given.
//
//   node examples/crawler.js <url>...

const Bagpipe = require('..');

const origins = new Set(process.argv.slice(2).map((url) => new URL(url).origin));
const seen = new Set();

const MAX_WAIT_MS = 60_000;

/**
 * The ms that a Retry-After header asks for, as seconds or as a date. A missing or bad header gives 0 or NaN, and a
 * date that has passed gives a negative number. For each of those, the pipe uses its usual backoff.
 * @param {string | null | undefined} header
 */
function waitOf(header) {
  const ms = header?.endsWith('GMT') ? Date.parse(header) - Date.now() : Number(header) * 1000;
  return Math.min(ms, MAX_WAIT_MS);
}

const pipe = new Bagpipe(20, {
  perKey: { limit: 2, rate: { limit: 5, interval: 1000, burst: 2 }, fair: true },
  timeout: 10_000,
  retry: {
    retries: 3,
    // A failure with no status is the network's, or a timeout.
    when: ({ status }) => status === undefined || status === 429 || status === 503,
    after: ({ retryAfter }) => waitOf(retryAfter),
  },
});

/**
 * @param {URL} url
 * @param {AbortSignal} signal
 */
async function download(url, signal) {
  // A redirect is followed as a link, so that it too waits its turn.
  const response = await fetch(url, { signal, redirect: 'manual' });
  const { status, headers } = response;
  const html = await response.text();
  if (status >= 400) {
    const retryAfter = headers.get('retry-after');
    throw Object.assign(new Error(`HTTP ${status}`), { status, retryAfter });
  }
  const links = Array.from(html.matchAll(/href="([^"#]*)/g), ([, link]) => link);
  return { status, links: [...links, headers.get('location') ?? ''] };
}

/** @param {URL} url */
function visit(url) {
  if (!origins.has(url.origin) || seen.has(url.href)) return;
  seen.add(url.href);
  pipe
    .add(({ signal }) => download(url, signal), { key: url.host })
    .then(
      ({ status, links }) => {
        console.log(`${status} ${url}`);
        for (const link of links) if (URL.canParse(link, url.href)) visit(new URL(link, url));
      },
      (error) => console.log(`${error.message} ${url}`),
    );
}

for (const url of process.argv.slice(2)) visit(new URL(url));
pipe.onIdle().then(() => console.log(`${seen.size} pages in ${pipe.stats().started} requests`));
