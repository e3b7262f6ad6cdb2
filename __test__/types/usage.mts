// Compiled, not run. Each `is` fails to compile unless the value has exactly that type.

import fs from 'node:fs';
import Bagpipe, { Bagpipe as Named, type Options, type Permit } from 'bagpipe-rs';
import { hashFile, readFile, walk } from 'bagpipe-rs/fs';

type Same<A, B> =
  (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Expected>(): <Actual>(
  value: Actual,
  ...mismatch: Same<Actual, Expected> extends true ? [] : [never]
) => void;

const pipe = new Bagpipe(10, {
  rate: { limit: 1, interval: 1 },
  shared: { name: 'a', redis: process.env.URL },
});

pipe.push(fs.readFile, 'path', 'utf8', (error, text) => {
  is<NodeJS.ErrnoException | null>()(error);
  is<string>()(text);
});
pipe.push(fs.readFile, 'path', { encoding: 'utf8' }, (_, text) => is<string>()(text));
pipe.push(fs.readFile, 'path', (_, bytes) => bytes.readUInt8());
pipe.push(fs.stat, 'path', (_, stats) => is<fs.Stats>()(stats));
pipe.push(fs.writeFile, 'path', 'data', (error) => is<NodeJS.ErrnoException | null>()(error));
pipe.push(readFile, 'path', 'utf8', (_, text) => is<string>()(text));
pipe.push(readFile, 'path', (_, bytes) => is<Buffer>()(bytes));

declare function sum(
  numbers: number[],
  callback: (error: Error | null, total: number) => void,
): void;
declare function optional(name: string, callback?: (done: boolean) => void): void;
declare const untyped: any;
pipe.push(sum, [1, 2], (_, total) => is<number>()(total)).push(sum, [3]);
pipe.push(optional, 'a', (done) => is<boolean>()(done));
pipe.push(untyped, 1, 2, () => {}).push(untyped);
pipe.push((done: () => void) => done());
pipe.push((done) => done());
// @ts-expect-error: not an array
pipe.push(sum, 'one', () => {});
// @ts-expect-error: too few arguments
pipe.push(sum);

is<Promise<number>>()(
  pipe.add(async ({ signal, attempt }) => (signal.aborted ? 0 : attempt), { retry: 2 }),
);
// @ts-expect-error: only wrap and the maps take functions
pipe.add(() => 1, { key: () => 'a' });

const wrapped = pipe.wrap(async (url: URL, tries: number) => url.host.repeat(tries), {
  key: (url) => url.host,
});
is<Promise<string>>()(wrapped(new URL('a:b'), 1));
// @ts-expect-error: not a URL
wrapped('a:b', 1);

is<Promise<number[]>>()(
  pipe.map(new Set(['a']), async (text, index) => text.length + index, {
    weight: (text) => text.length,
  }),
);
for await (const length of pipe.mapIterable(walk('.'), ({ path }) => path.length, {
  ordered: false,
}))
  is<number>()(length);

const tenants = new Bagpipe(50, {
  perKey: { limit: 2, fair: true, overrides: (key) => key.startsWith('paid') && { rate: [] } },
  rate: [{ limit: 9, interval: 1000, burst: 2, counts: 'cost' }],
  retry: { retries: 5, after: (error) => error.retryAfterMs },
  adaptive: { overloaded: (error) => error.status === 429 },
  onTimeout: 'hold',
});
tenants.map(['a'], (text, _, { setCost }) => setCost(text.length), { cost: (text) => text.length });
new Bagpipe(1, {
  shared: { name: 'a', redis: { cluster: ['rediss://a'] }, tls: { ca: Buffer.from('') } },
}).pause(1, { shared: true });
new Bagpipe(1, { shared: { name: 'a', redis: { sentinels: ['redis://a'], primary: 'main' } } });
// @ts-expect-error: the pause of a key stays local
tenants.resume({ key: 1, shared: true });
tenants.pause(undefined, { key: 1 });
is<number>()(tenants.stats().limit + tenants.stats({ key: 'a' }).waiting);
// @ts-expect-error: a key has no totals
tenants.stats({ key: 'a' }).started;

declare const tenant: string | undefined;
// @ts-expect-error: a missing key must not pause the whole pipe
tenants.pause(1, { key: tenant ?? null });
tenants.resume({ shared: true });
is<Bagpipe.Stats>()(tenants.stats());
is<number>()(tenants.stats({ key: 'a' }).running);
is<number>()(tenants.clear() + tenants.clear({ key: 'a' }));
// @ts-expect-error: a missing key must not clear the whole pipe
tenants.clear({ key: tenant });
const hosts: Named = new Named(50, {
  perKey: { limit: 8, adaptive: true, overrides: () => ({ adaptive: { min: 2 } }) },
});
is<Bagpipe>()(hosts);

for (const entry of await pipe.map(['a'], async (text) => text.length, {
  settled: true,
  label: (text) => text,
})) {
  is<string>()(entry.item);
  if (entry.status === 'fulfilled') is<number>()(entry.value);
}
for await (const { index } of pipe.mapIterable([1], String, { settled: true, ordered: false }))
  is<number>()(index);
is<string[]>()(
  await pipe.map([1], (n) => `${n}`, {
    onProgress: ({ total }) => is<number | undefined>()(total),
  }),
);
{
  using permit = await pipe.acquire({ maxWait: 0 });
  is<AbortSignal>()(permit.signal);
}
// @ts-expect-error: a permit is not retried
pipe.acquire({ retry: 1 });
pipe.on('settled', ({ waitMs }) => is<number>()(waitMs));
is<number | undefined>()(pipe.running()[0].ms);
is<Promise<void>>()(pipe.shutdown({ timeout: 1 }));

is<Options>()({} as Bagpipe.Options);
is<Permit>()(await pipe.acquire({ signal: undefined, timeout: undefined }));
new Bagpipe(1, { timeout: undefined, retry: { retries: 1, when: undefined } }).map([1], String, {
  key: undefined,
});
walk('.', { signal: undefined, include: undefined });
is<Promise<number>>()(pipe.wrap(async <Value,>(value: Value) => value)(1 as number));
is<'native' | 'wasm'>()(Bagpipe.backend);

pipe
  .on('full', (length) => is<number>()(length))
  .once('lost', (error) => is<Bagpipe.PipeError>()(error));
pipe.on('my own', (_anything: string) => {});
// @ts-expect-error: the length is a number
pipe.on('full', (_length: string) => {});

for await (const { data } of walk('.', { read: 'utf8' })) is<string>()(data);
for (const entry of await walk('.', { read: true, types: ['file', 'symlink'] }).toArray()) {
  if (entry.type === 'file') is<Buffer>()(entry.data);
  else is<undefined>()(entry.data);
}
for await (const { hash, stats } of walk('.', { hash: 'xxh3', stats: true })) {
  is<string>()(hash);
  is<number>()(stats.mtimeMs);
}
for await (const { data, stats } of walk('.', { read: true, maxSize: 1e6 })) {
  is<Buffer | undefined>()(data);
  is<undefined>()(stats);
}
is<Promise<string>>()(hashFile('path', 'sha256'));
pipe.push(hashFile, 'path', 'md5', (_error, hash) => is<string>()(hash));
is<Promise<string>>()(readFile('path', 'utf8'));
is<Promise<Buffer>>()(readFile(new URL('file:///a')));

class Subclass extends Bagpipe {
  options2: Bagpipe.Options = {};
}
is<Subclass>()(new Subclass(1).on('idle', () => {}));
