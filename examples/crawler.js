'use strict';

// A polite crawler: ten requests a second and a thousand an hour, two at a time for each host, and it
// honours Retry-After. It follows links within the sites that it is given.
//
//   node examples/crawler.js <url>...

const Bagpipe = require('..');

const origins = new Set(process.argv.slice(2).map((url) => new URL(url).origin));
const seen = new Set();

const pipe = new Bagpipe(8, {
  perKey: 2,
  timeout: 10_000,
  rate: [
    { limit: 10, interval: 1000 },
    { limit: 1000, interval: 3_600_000 },
  ],
});

/** The header gives either seconds or a date. @param {string} header */
const millisUntil = (header) =>
  /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();

/**
 * @param {URL} url
 * @param {AbortSignal} signal
 */
async function download(url, signal) {
  // A redirect is followed as a link, so that it too waits its turn.
  const response = await fetch(url, { signal, redirect: 'manual' });
  const { status, headers } = response;
  const wait = millisUntil(headers.get('retry-after') ?? '');
  if (wait > 0) pipe.pause(wait);
  const html = await response.text();
  if (status >= 400) throw Object.assign(new Error(`HTTP ${status}`), { status });
  const links = Array.from(html.matchAll(/href="([^"#]*)/g), ([, link]) => link);
  return { status, links: [...links, headers.get('location') ?? ''] };
}

/** A failure with no status is the network's, or a timeout. @param {{ status?: number }} error */
const isPassing = ({ status }) => status === undefined || status === 429 || status === 503;

/** @param {URL} url */
function visit(url) {
  if (!origins.has(url.origin) || seen.has(url.href)) return;
  seen.add(url.href);
  pipe
    .add(({ signal }) => download(url, signal), {
      key: url.host,
      retry: { retries: 3, when: isPassing },
    })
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
