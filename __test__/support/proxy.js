'use strict';

const { once } = require('node:events');
const net = require('node:net');

/** Stands before a server on loopback, and adds `roundTrip` ms, half of it each way. */
class DelayingProxy {
  sockets = new Set();
  /** While it is set, connections are dropped. */
  isCut = false;

  static async start(port, roundTrip = 0) {
    const proxy = new DelayingProxy();
    proxy.server = net.createServer({ noDelay: true }, (client) => {
      if (proxy.isCut) return client.destroy();
      const upstream = net.connect({ host: '127.0.0.1', port, noDelay: true });
      proxy.relay(client, upstream, Math.floor(roundTrip / 2));
      proxy.relay(upstream, client, Math.ceil(roundTrip / 2));
    });
    await once(proxy.server.listen(0, '127.0.0.1'), 'listening');
    return Object.assign(proxy, { url: `redis://127.0.0.1:${proxy.server.address().port}` });
  }

  relay(from, to, delay) {
    const later = (work) => (delay > 0 ? setTimeout(work, delay) : work());
    this.sockets.add(from);
    from.on('error', () => {}).on('data', (data) => later(() => to.write(data)));
    from.on('close', () => this.sockets.delete(from) && later(() => to.end()));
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

module.exports = { DelayingProxy };
