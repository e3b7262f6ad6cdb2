'use strict';

// URLs, credentials and TLS.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { inspect } = require('node:util');
const Bagpipe = require('../..');
const { startProcess } = require('../support/peers');
const { COMMAND, RedisServer, freePort } = require('../support/redis');
const { describeWith } = require('../support/requires');
const { failureOf, scenario, useLimit } = require('../support/shared');
const { startLoneNode } = require('../support/topologies');

/** A failure that comes at all has come at once. */
const FOR_EVER = { connectTimeout: 3_600_000 };

const at = (redis, more) => ({ name: 'a', redis, ...more });

test.each([
  [{}, '`shared.name` to be a string'],
  [at(undefined), '`shared.redis` to be a URL, but received undefined'],
  [at(''), 'received an empty string'],
  [at('http://:secret@localhost'), 'to be a redis://, rediss:// or unix:// URL'],
  [at('redis://:secret@localhost/first'), 'to be a redis://, rediss:// or unix:// URL'],
  [at('redis://:secret@localhost?tls=true'), 'For TLS use rediss://'],
  [at('redis://localhost?password=secret'), 'no query'],
  [at('redis://localhost?db=2'), 'no query'],
  [at('redis://localhost?protocol=2'), 'no query'],
  [at('rediss://localhost#insecure'), 'no fragment'],
  [at('unix://:secret@localhost/socket'), 'unix:// URL'],
  [at({ cluster: [] }), '`shared.redis.cluster` to be an array of URLs'],
  [at({ cluster: 'redis://:secret@localhost' }), '`shared.redis.cluster` to be an array of URLs'],
  [
    at({ cluster: ['redis://:secret@localhost', 'rediss://:secret@localhost'] }),
    'differ only in their host',
  ],
  [at({ cluster: ['unix:///socket?pass=secret'] }), 'no unix:// URL'],
  [at({ sentinels: ['redis://:secret@localhost'] }), '`shared.redis.primary` to be a string'],
  [at({ host: 'localhost', password: 'secret' }), '`{ cluster }` or `{ sentinels, primary }`'],
  [at('redis://localhost', { tls: {} }), 'to be a rediss:// URL'],
  [at('rediss://localhost', { tls: { ca: '/etc/secret.pem' } }), 'PEM text'],
  [at('rediss://localhost', { tls: { key: 'secret' } }), 'both `cert` and `key`'],
  [at('rediss://localhost', { tls: { cert: 'secret', key: 'secret' } }), 'private key'],
  [at('rediss://localhost', { tls: { rejectUnauthorized: false } }), 'only ca, cert, key'],
  [{ name: 'a', tls: {} }, '`shared.redis` to be given'],
  [{ name: 'a', lease: 1 }, '`shared.lease` to be 50 or more'],
  [{ name: 'a', url: 'redis://:secret@localhost' }, "received 'url'"],
  ['redis://:secret@localhost', '`shared` to be an object'],
])('the option shared: %j throws, and shows no secret', (shared, message) => {
  const make = () => new Bagpipe(1, { shared });
  expect(make).toThrow(message);
  expect(make).not.toThrow('secret');
});

describeWith([COMMAND], 'a server with a password', () => {
  let server;
  const socket = path.join(os.tmpdir(), `bagpipe-${process.pid}.sock`);
  const password = 'p@ss secret';
  beforeAll(async () => {
    server = await RedisServer.start(() => ['--requirepass', password, '--unixsocket', socket], {
      password,
    });
  });
  const { pipeOf } = useLimit(() => FOR_EVER);
  afterAll(() => server.stop().then(() => fs.rmSync(socket)));
  const urlWith = (credentials) => server.url.replace('//', `//${credentials}`);
  const rightUrl = () => urlWith(`:${encodeURIComponent(password)}@`);

  test.each([':wrong-secret@', '', 'nobody@'])(
    'the credentials %p are a clear error at once',
    async (credentials) => {
      const pipe = pipeOf(1, { shared: { redis: urlWith(credentials) } });
      const callback = new Promise((_, reject) => pipe.push(() => {}, reject));
      for (const failure of await Promise.all(
        [pipe.ready(), callback, pipe.map([1], Number)].map(failureOf),
      )) {
        expect(failure).toMatch(
          /^BagpipeConnectionError: Cannot use Redis at 127.*(auth|password)/i,
        );
        expect(failure + inspect(pipe, { depth: 9 })).not.toMatch('secret');
      }
    },
  );

  test('the database of a URL is used, over TCP and over a socket', async () => {
    await pipeOf(1, { shared: { redis: `${rightUrl()}/3` } }).acquire();
    const redis = `unix://${socket}?db=3&pass=${encodeURIComponent(password)}`;
    expect(await failureOf(pipeOf(1, { shared: { redis } }).acquire({ maxWait: 0 }))).toMatch(
      'WaitError',
    );
    await pipeOf(1, { shared: { redis: rightUrl() } }).acquire({ maxWait: 0 });
  });

  test('a database that it lacks, and a cluster that it is not, are errors at once', async () => {
    const failure = (redis) => failureOf(pipeOf(1, { shared: { redis } }).ready());
    expect(await failure(`${rightUrl()}/99`)).toMatch('DB index');
    expect(await failure({ cluster: [rightUrl()] })).toMatch('cluster support disabled');
  });

  test('a user needs only the documented permissions, and not even `INFO`', async () => {
    const manual = fs.readFileSync(path.join(__dirname, '../../docs/shared.md'), 'utf8');
    const rules = /ACL SETUSER limiter ([^`]+)/.exec(manual)[1].trim().split(/\s+/);
    await server.send('ACL', 'SETUSER', 'limiter', ...rules, '>other', '-info');
    const options = {
      shared: { redis: urlWith('limiter:other@') },
      rate: { limit: 1, interval: 20 },
    };
    const results = [1, 2].map(() => pipeOf(1, options).map([1, 2], String));
    expect((await Promise.all(results)).flat()).toEqual(['1', '2', '1', '2']);
    await server.send('ACL', 'SETUSER', 'limiter', '-time');
    expect(await failureOf(pipeOf(1, options).add(Number))).toMatch(/can't run|ACL/);
  });
});

describeWith([COMMAND, 'openssl'], 'rediss://', () => {
  let directory;
  let server;
  const fileOf = (name) => path.join(directory, name);
  const pem = (name) => fs.readFileSync(fileOf(name), 'utf8');
  const openssl = (args) =>
    execFileSync('openssl', args.split(' '), { cwd: directory, stdio: 'pipe' });
  const tlsArgs = (name = 'leaf') => [
    ...['--tls-key-file', fileOf(`${name}.key`), '--tls-cert-file', fileOf(`${name}.pem`)],
    ...['--tls-ca-cert-file', fileOf('ca.pem'), '--tls-auth-clients', 'no'],
  ];

  beforeAll(async () => {
    directory = fs.mkdtempSync(path.join(os.tmpdir(), 'bagpipe-tls-'));
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';
    for (const name of ['ca', 'stranger'])
      openssl(`${request} -subj /CN=${name} -keyout ${name}.key -out ${name}.pem`);
    const hosts = { leaf: 'IP:127.0.0.1', named: 'DNS:localhost', other: 'DNS:other.invalid' };
    for (const [name, host] of Object.entries(hosts))
      openssl(
        `${request} -subj /CN=${name} -keyout ${name}.key -out ${name}.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=${host} -addext basicConstraints=CA:FALSE`,
      );
    const port = await freePort();
    server = await RedisServer.start(() => ['--tls-port', port, ...tlsArgs()]);
    server.tlsUrl = `rediss://127.0.0.1:${port}`;
  });
  const state = useLimit(() => ({ redis: server.tlsUrl, ...FOR_EVER }));
  afterAll(() => server.stop().then(() => fs.rmSync(directory, { recursive: true })));
  const failureWith = (tls, redis = server.tlsUrl) =>
    failureOf(state.pipeOf(1, { shared: { tls, redis } }).add(Number));

  test.each([
    ['NODE_EXTRA_CA_CERTS', /^ran$/],
    ['SSL_CERT_FILE', /^ran$/],
    ['UNRELATED', /certificate/],
  ])(
    'with no system certificates, and the CA in %s, a task says %p',
    async (variable, expected) => {
      const main = (shared) =>
        new Bagpipe(1, { shared }).add(() => 'ran').then(say, (error) => say(error.message));
      const env = {
        SSL_CERT_FILE: fileOf('none'),
        SSL_CERT_DIR: fileOf('none'),
        [variable]: fileOf('ca.pem'),
      };
      const peer = startProcess(main, state.shared, { env });
      await peer.ended;
      expect(peer.heard).toEqual([expect.stringMatching(expected)]);
    },
  );

  test('`ca` may be text, bytes or a list, as it is saved on any system', async () => {
    const saved = Buffer.from(`\ufeff${pem('ca.pem').replaceAll('\n', '\r\n')}`);
    for (const ca of [pem('ca.pem'), saved, [pem('stranger.pem').trim(), `${saved}`]])
      expect(await failureWith({ ca })).toBe('no failure');
    expect(await failureWith({ ca: pem('stranger.pem') })).toMatch('certificate');
  });

  test('a server that asks for a certificate gets it', async () => {
    await server.send('CONFIG', 'SET', 'tls-auth-clients', 'yes');
    const [ca, cert, key] = ['ca.pem', 'leaf.pem', 'leaf.key'].map(pem);
    expect(await failureWith({ ca, cert, key })).toBe('no failure');
    expect(await failureWith({ ca, cert, key: pem('ca.key') })).toMatch('TLS');
    expect(await failureWith({ ca: `${ca}\n` })).toMatch('Certificate');
  });

  const failureAt = (pipeOf, redis, ca = 'ca.pem') =>
    failureOf(pipeOf(1, { redis, tls: { ca: pem(ca) }, ...FOR_EVER }).add(Number));

  /** Starts a server that has the certificate `name`, and returns its port for TLS. */
  async function startTls(own, name, start) {
    const port = await freePort(55_535);
    await own(start(['--tls-port', port, ...tlsArgs(name)]));
    return port;
  }

  scenario(
    'a cluster may announce an IP address that its certificate lacks',
    async ({ own, pipeOf }) => {
      const port = await startTls(own, 'named', (args) =>
        startLoneNode(() => [...args, '--tls-cluster', 'yes']),
      );
      const at = (host) => ({ cluster: [`rediss://${host}:${port}`] });
      expect(await failureAt(pipeOf, at('localhost'))).toBe('no failure');
      expect(await failureAt(pipeOf, at('localhost'), 'stranger.pem')).toMatch('certificate');
      expect(await failureAt(pipeOf, at('127.0.0.1'))).toMatch('certificate');
    },
  );

  for (const [certificate, expected] of [
    ['named', 'no failure'],
    ['leaf', 'no failure'],
    ['other', 'certificate'],
  ]) {
    scenario(
      `a node that is announced with the certificate "${certificate}" gives: ${expected}`,
      async ({ own, pipeOf }) => {
        const primary = await startTls(own, certificate, (args) => RedisServer.start(() => args));
        const sentinel = `sentinel monitor main 127.0.0.1 ${primary} 1`;
        const port = await startTls(own, 'named', (args) =>
          RedisServer.start(() => args, { sentinel }),
        );
        const redis = { sentinels: [`rediss://localhost:${port}`], primary: 'main' };
        expect(await failureAt(pipeOf, redis)).toMatch(expected);
      },
    );
  }
});
