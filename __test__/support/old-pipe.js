'use strict';

// Stands in for a process of commit 57a2008. It has that build's script, and sends the calls that were recorded
// from it.

const { once } = require('node:events');
const fs = require('node:fs');
const Redis = require('ioredis');
const RECORDED = require('../shared/layout-v2.json');

const SCRIPT = fs.readFileSync(require.resolve('../shared/layout-v2.lua'), 'utf8');

class OldPipe {
  /** The running total of the starts that it has been granted, by a reply or by a message. */
  granted = 0;
  serial = 0;

  /** It has a limit of 1 on the name `RECORDED.plain.name`. A cluster is sent no key of the layout `v1`. */
  static async start(server, { isCluster = false } = {}) {
    const pipe = Object.assign(new OldPipe(), { server, isCluster });
    pipe.listener = new Redis(server.url, { retryStrategy: null }).on('error', () => {});
    pipe.listener.on('message', (_, text) => pipe.note(text.split(' ').slice(1)));
    const { channels, id } = RECORDED.plain.acquire.request;
    await pipe.listener.subscribe(channels + id.slice(0, 16));
    return pipe;
  }

  note([, , starts]) {
    this.granted = Math.max(this.granted, Number(starts));
  }

  async send({ keys, request }, member) {
    const used = this.isCluster ? keys.slice(0, 2) : keys;
    const argument = { ...request, last_expiry: 0, member: { ...request.member, ...member } };
    const reply = await this.server.send(
      'EVAL',
      SCRIPT,
      used.length,
      ...used,
      JSON.stringify(argument),
    );
    this.note(reply[0].split(' '));
  }

  /** Sends a recorded call with the totals of a pipe that has used all its grants. */
  sync(call) {
    const { granted } = this;
    const totals = {
      granted_slots: granted,
      granted_starts: granted,
      seen_slots: granted,
      seen_starts: granted,
    };
    return this.send(call, { ...totals, serial: ++this.serial });
  }

  /** Joins the queue, and never calls again by itself. */
  ask() {
    return this.sync(RECORDED.plain.acquire);
  }

  release() {
    return this.sync(RECORDED.plain.release);
  }

  async stop() {
    if (this.listener.status === 'end') return;
    this.listener.disconnect();
    await once(this.listener, 'end');
  }
}

module.exports = { OldPipe, RECORDED };
