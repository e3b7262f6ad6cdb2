'use strict';

const { createHash } = require('node:crypto');
const { once } = require('node:events');
const net = require('node:net');

/** Stands before a server on loopback. */
class Proxy {
  sockets = new Set();
  /** While it is set, connections are dropped. */
  isCut = false;

  async listen() {
    this.server = net.createServer({ noDelay: true }, (client) =>
      this.isCut ? client.destroy() : this.accept(this.track(client)),
    );
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    const { port } = this.server.address();
    return Object.assign(this, { port, url: `redis://127.0.0.1:${port}` });
  }

  track(socket) {
    this.sockets.add(socket);
    return socket.on('error', () => {}).on('close', () => this.sockets.delete(socket));
  }

  dial() {
    return this.track(net.connect({ host: '127.0.0.1', port: this.target, noDelay: true }));
  }

  cut() {
    this.isCut = true;
    for (const socket of this.sockets) socket.destroy();
  }

  mend() {
    this.isCut = false;
  }

  async stop() {
    this.cut();
    await once(this.server.close(), 'close');
  }
}

/** Adds `roundTrip` ms, half of it each way. */
class DelayingProxy extends Proxy {
  static start(target, roundTrip = 0) {
    return Object.assign(new DelayingProxy(), { target, roundTrip }).listen();
  }

  accept(client) {
    const upstream = this.dial();
    this.relay(client, upstream, Math.floor(this.roundTrip / 2));
    this.relay(upstream, client, Math.ceil(this.roundTrip / 2));
  }

  relay(from, to, delay) {
    const later = (work) => (delay > 0 ? setTimeout(work, delay).unref() : work());
    from.on('data', (data) => later(() => to.write(data))).on('close', () => later(() => to.end()));
  }
}

const encode = (command) =>
  Buffer.from(
    `*${command.length}\r\n${command.map((arg) => `$${arg.length}\r\n${arg}\r\n`).join('')}`,
    'latin1',
  );

/** The first command in the text and the text after it, or nothing if that command is incomplete. */
function decode(text) {
  const header = /[*$](\d+)\r\n/y;
  const count = header.exec(text)?.[1];
  const command = [];
  while (command.length < count) {
    const length = Number(header.exec(text)?.[1]);
    const start = header.lastIndex;
    if (!(start + length + 2 <= text.length)) return;
    command.push(text.slice(start, start + length));
    header.lastIndex = start + length + 2;
  }
  if (count) return [command, text.slice(header.lastIndex)];
}

const sha1 = (text) => createHash('sha1').update(text, 'latin1').digest('hex');

/**
 * Behaves as the proxy of a hosted service does. `rewrite(command)` gives the command that the server gets, and
 * `guard` is Lua that sees each command of a script as `name, key`, and may refuse it by returning a message.
 */
class HostedProxy extends Proxy {
  /** Every command that the clients have sent. */
  commands = [];
  /** The scripts that the server was given, by the hash that the client knows. */
  scripts = new Map();
  movers = new Set();

  static start(target, { rewrite = (command) => command, guard } = {}) {
    return Object.assign(new HostedProxy(), { target, rewrite, guard }).listen();
  }

  /** Moves each connection to another server, and the clients see nothing of it. */
  async failOver(target) {
    this.target = target;
    await Promise.all([...this.movers].map((move) => move()));
  }

  accept(client) {
    let [upstream, unread] = [undefined, ''];
    const setup = [];
    // The replies to the setup, when it is sent again, are not for the client.
    const move = () =>
      new Promise((resolve) => {
        upstream?.removeAllListeners('data').off('close', end).destroy();
        upstream = this.dial().on('close', end);
        upstream.write(Buffer.concat([...setup, ['ECHO', 'moved']].map(encode)));
        let replies = '';
        upstream.on('data', function skip(data) {
          const [, rest] = (replies += data.toString('latin1')).split('moved\r\n');
          if (rest === undefined) return;
          this.off('data', skip).on('data', (more) => client.write(more));
          resolve(client.write(rest, 'latin1'));
        });
      });
    const end = () => client.end();
    this.movers.add(move);
    move();
    client.on('close', () => this.movers.delete(move) && upstream.destroy());
    client.on('data', (data) => {
      unread += data.toString('latin1');
      for (let decoded; (decoded = decode(unread)); unread = decoded[1]) {
        this.commands.push(decoded[0]);
        const command = this.rewrite(this.guardScripts(decoded[0]));
        if (/^(HELLO|SUBSCRIBE)$/.test(command[0])) setup.push(command);
        upstream.write(encode(command));
      }
    });
  }

  guardScripts([name, ...args]) {
    if (name === 'SCRIPT') this.scripts.set(sha1(args[1]), (args[1] = this.guarded(args[1])));
    if (name === 'EVALSHA' && this.scripts.has(args[0])) args[0] = sha1(this.scripts.get(args[0]));
    return [name, ...args];
  }

  guarded(source) {
    if (!this.guard) return source;
    return `
      local real = redis
      local function refusal(name, key) ${this.guard} end
      local function call(...)
        local message = refusal(...)
        return message and error({ err = message }) or real.call(...)
      end
      local function pcall(...)
        local message = refusal(...)
        return message and { err = message } or real.pcall(...)
      end
      local redis = { call = call, pcall = pcall }
      ${source}`;
  }
}

module.exports = { DelayingProxy, HostedProxy };
