'use strict';

const { spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');

/** Set REDIS_SERVER to test another build, such as valkey-server. */
const COMMAND = process.env.REDIS_SERVER ?? 'redis-server';

const isInstalled = (command) => !spawnSync(command, ['--version']).error;

async function freePort() {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** A real server on a free loopback port, which stores nothing. */
class RedisServer {
  /** `argsFor(port)` gives more arguments. */
  static async start(argsFor = () => []) {
    // Another process can take the port between the look and the server's start.
    for (let attempt = 1; ; attempt++) {
      const port = await freePort();
      const server = Object.assign(new RedisServer(), {
        port,
        args: argsFor(port),
        url: `redis://127.0.0.1:${port}`,
      });
      try {
        return await server.launch();
      } catch (error) {
        if (attempt === 3) throw error;
      }
    }
  }

  launch() {
    const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'bagpipe-redis-'));
    const args = [
      '--bind',
      '127.0.0.1',
      '--port',
      this.port,
      '--save',
      '',
      '--dir',
      directory,
      ...this.args,
    ];
    this.process = spawn(COMMAND, args.map(String));
    this.exited = new Promise((resolve) => this.process.on('close', resolve)).then(() =>
      fs.rmSync(directory, { recursive: true }),
    );
    return new Promise((resolve, reject) => {
      let log = '';
      this.process.on('error', reject).on('close', () => reject(new Error(log)));
      this.process.stdout.on(
        'data',
        (text) => /ready to accept/i.test((log += text)) && resolve(this),
      );
    });
  }

  async stop() {
    this.process.kill('SIGKILL');
    await this.exited;
  }

  async restart() {
    await this.stop();
    await this.launch();
  }

  /** Sends one command on a connection of its own. */
  async send(...command) {
    const client = new (require('ioredis'))(this.url, { retryStrategy: null });
    try {
      return await client.call(...command);
    } finally {
      await once(client.disconnect() ?? client, 'end');
    }
  }
}

module.exports = { COMMAND, RedisServer, freePort, isInstalled };
