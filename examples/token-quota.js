'use strict';

// Sends each line of a file to a chat completions API, within a quota of tokens, and prints each answer
// as a line of JSON. The key, if one is needed, is in API_KEY.
//
//   node examples/token-quota.js <url> <model> <file> [--tokens=90000] [--seconds=60]

const { readFileSync } = require('node:fs');
const { parseArgs } = require('node:util');
const Bagpipe = require('..');

const MAX_ANSWER_TOKENS = 200;
const MAX_WAIT_MS = 60_000;

const { values, positionals } = parseArgs({
  options: {
    tokens: { type: 'string', default: '90000' },
    seconds: { type: 'string', default: '60' },
  },
  allowPositionals: true,
});
const [url, model, file] = positionals;

const pipe = new Bagpipe(4, {
  rate: { limit: Number(values.tokens), interval: Number(values.seconds) * 1000, counts: 'cost' },
  timeout: 120_000,
  retry: {
    retries: 5,
    // A failure of the network has a cause. An answer that cannot be read is not paid for again.
    when: ({ name, cause, status }) =>
      name === 'BagpipeTimeoutError' || cause || status === 429 || status >= 500,
    after: ({ retryAfter }) => Math.min(retryAfter * 1000, MAX_WAIT_MS),
  },
});

/** It errs high, since a cost that turns out less frees its room at once. @param {string} prompt */
const estimate = (prompt) => Math.ceil(prompt.length / 3) + MAX_ANSWER_TOKENS;

/**
 * @param {string} prompt
 * @param {number} _index
 * @param {import('..').Context} context
 */
async function ask(prompt, _index, { signal, setCost }) {
  const messages = [{ role: 'user', content: prompt }];
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', authorization: `Bearer ${process.env.API_KEY}` },
    body: JSON.stringify({ model, messages, max_tokens: MAX_ANSWER_TOKENS }),
    signal,
  });
  const { status, headers } = response;
  const body = await response.text();
  if (!response.ok) {
    const retryAfter = parseFloat(headers.get('retry-after') ?? '');
    throw Object.assign(new Error(`HTTP ${status}: ${body}`), { status, retryAfter });
  }
  const { choices, usage } = JSON.parse(body);
  // If the answer does not say what it used, the estimate stands.
  if (Number.isFinite(usage?.total_tokens)) setCost(usage.total_tokens);
  return { prompt, answer: choices[0].message.content };
}

async function main() {
  if (file === undefined) throw new Error('Give a URL, a model and a file of prompts.');
  const prompts = new TextDecoder().decode(readFileSync(file)).match(/.*\S.*/g) ?? [];
  for await (const result of pipe.mapIterable(prompts, ask, { cost: estimate }))
    console.log(JSON.stringify(result));
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
