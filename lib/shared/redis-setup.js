'use strict';

// What a thread has to do once, before its first pipe that uses Redis.

const { leaveSharedLimits, trustByDefault } =
  require('../backend/index.js').expectNative('`shared`');
const { listenToProcess } = require('../core/process-events.js');

let hasSetRoots = false;

// `process.exit()` gives the addon no other chance to return its slots.
listenToProcess('exit', () => leaveSharedLimits());

/** @returns {readonly string[]} */
function certificatesOfNode() {
  const { getCACertificates, rootCertificates } = /** @type {any} */ (require('node:tls'));
  // It is new in Node 22.15.
  if (getCACertificates) return getCACertificates();
  try {
    const extra = require('node:fs').readFileSync(process.env.NODE_EXTRA_CA_CERTS ?? '');
    return [...rootCertificates, new TextDecoder().decode(extra)];
  } catch {
    // Node has warned of a file that it could not read.
    return rootCertificates;
  }
}

/** @param {import('../binding').RedisAddress} address */
function prepareFor({ urls, tls }) {
  if (hasSetRoots || tls?.ca !== undefined || !/^\s*(rediss|valkeys):/i.test(urls[0])) return;
  trustByDefault(certificatesOfNode().join('\n'));
  hasSetRoots = true;
}

module.exports = { prepareFor };
