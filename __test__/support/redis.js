'use strict';

const { spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');

/** Set REDIS_SERVER to test another build, such as valkey-server. */
const COMMAND = process.env.REDIS_SERVER ?? 'redis-server';

/** More builds to test, by their paths. `.ci/install-servers` prints such a list. */
const OTHER_BUILDS = process.env.REDIS_BUILDS?.split('\n').filter(Boolean) ?? [];

const isInstalled = (command) => !spawnSync(command, ['--version']).error;

async function freePort(maxPort = Infinity) {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port <= maxPort ? port : freePort(maxPort);
}

/** A real server on a free loopback port. It stores nothing unless it is told to. */
class RedisServer {
  /** `argsFor(port)` gives more arguments. With `sentinel`, which is its configuration, it is one. */
  static async start(
    argsFor = () => [],
    { sentinel, password, command = COMMAND, env, maxPort } = {},
  ) {
    // Another process can take the port between the look and the server's start.
    for (let attempt = 1; ; attempt++) {
      const [port, directory] = [
        await freePort(maxPort),
        fs.mkdtempSync(path.join(os.tmpdir(), 'bagpipe-redis-')),
      ];
      const file = path.join(directory, 'redis.conf');
      fs.writeFileSync(file, `${sentinel ?? 'save ""'}\nbind 127.0.0.1\nport ${port}\n`);
      const server = Object.assign(new RedisServer(), {
        port,
        directory,
        password,
        command,
        env: { ...process.env, ...env },
        args: [file, ...(sentinel ? ['--sentinel'] : []), '--dir', directory, ...argsFor(port)],
        url: `redis://127.0.0.1:${port}`,
      });
      try {
        return await server.launch();
      } catch (error) {
        await server.stop();
        if (attempt === 3) throw error;
      }
    }
  }

  launch(moreArgs = []) {
    this.process = spawn(this.command, [...this.args, ...moreArgs].map(String), { env: this.env });
    this.exited = new Promise((resolve) => this.process.on('close', resolve));
    return new Promise((resolve, reject) => {
      let log = '';
      this.process.on('error', reject).on('close', () => reject(new Error(log)));
      this.process.stdout.on('data', (text) => {
        log = log.slice(-2000) + text;
        if (/ready to accept|\+monitor/i.test(log)) resolve(this);
      });
    });
  }

  async kill() {
    this.process.kill('SIGKILL');
    await this.exited;
  }

  async stop() {
    await this.kill();
    fs.rmSync(this.directory, { recursive: true, force: true, maxRetries: 5 });
  }

  async restart(moreArgs) {
    await this.kill();
    await this.launch(moreArgs);
  }

  /** A new server grants nothing at first. */
  async waitOutGrace() {
    const pipe = new (require('../..'))(1, { shared: { name: 'grace', redis: this.url } });
    await pipe.ready();
    await pipe.close();
  }

  /** Sends one command on a connection of its own. */
  async send(...command) {
    const options = { retryStrategy: null, enableReadyCheck: false, password: this.password };
    const client = new (require('ioredis'))(this.url, options).on('error', () => {});
    const ended = new Promise((resolve) => client.on('end', resolve));
    try {
      return await client.call(...command);
    } finally {
      if (client.status !== 'end') client.disconnect();
      await ended;
    }
  }
}

module.exports = { COMMAND, OTHER_BUILDS, RedisServer, freePort, isInstalled };
