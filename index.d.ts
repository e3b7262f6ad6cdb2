/// <reference types="node" />

import { EventEmitter } from 'node:events';

/**
 * Limits how many asynchronous tasks run at once.
 *
 * @example
 * const pipe = new Bagpipe(10);
 * pipe.push(fs.readFile, path, 'utf8', (error, text) => {});
 * const response = await pipe.add(({ signal }) => fetch(url, { signal }));
 */
declare class Bagpipe extends EventEmitter {
  /**
   * @param limit How many tasks may run at once, rounded up. A pipe made with 0 or less has no limit.
   * @param options A boolean stands for `{ disabled }`.
   */
  constructor(limit: number, options?: Bagpipe.Options | boolean | null);

  /** What runs the scheduler. It is WebAssembly where the addon cannot be loaded, or if `BAGPIPE_BACKEND` says so. */
  static readonly backend: 'native' | 'wasm';

  /**
   * Raising it starts waiting tasks at once. Lowering it stops nothing that runs. Lowering it to 0 holds
   * promise tasks until it is raised, while a new `push` starts at once, as in the original.
   */
  limit: number;
  /** How many slots are in use. */
  active: number;
  /** How many tasks may wait under `refuse`. It begins as `limit` times `ratio`, rounded. */
  queueLength: number;
  /** A write to any of its keys takes effect at once. */
  options: Omit<Bagpipe.Options, 'shared'>;
  /** A live view of the queue. `queue = []` drops what waits; `clear()` also tells each task. */
  queue: Bagpipe.QueueEntry[];
  /** How many tasks wait, those that back off before a retry included. */
  readonly size: number;
  readonly isPaused: boolean;

  /**
   * Calls `method(...args, callback)` when a slot is free: before `push` returns, if one is free now.
   * Only the callback ends the task, so use `add` for a function that returns a promise.
   *
   * The pipe may also call the callback with an error of its own, and nothing else.
   */
  push<Method extends Bagpipe.AnyFunction, const Args extends unknown[]>(
    method: Method,
    ...args: [...Args, Bagpipe.CallbackFor<Method, Args>]
  ): this;
  /** The callback may be left out. The task is given one all the same, and must call it. */
  push<Method extends Bagpipe.AnyFunction>(
    method: Method,
    ...args: Bagpipe.ArgumentsBeforeCallback<Method>
  ): this;

  /**
   * Calls `fn` when a slot is free, and holds the slot until what it returns has settled.
   *
   * @example await pipe.add(({ signal }) => fetch(url, { signal }), { priority: 1, timeout: 5000 });
   */
  add<Result>(
    fn: (context: Bagpipe.Context) => Result,
    options?: Bagpipe.TaskOptions,
  ): Promise<Awaited<Result>>;

  /**
   * Returns a function that adds a call of `fn`, with its own `this` and arguments.
   *
   * @example const get = pipe.wrap(fetch, { key: (url) => new URL(String(url)).host });
   */
  wrap<This, Args extends unknown[], Result>(
    fn: (this: This, ...args: Args) => Result,
    // Indexing keeps a function among the options, which may take fewer arguments, out of the inference.
    options?: Bagpipe.VaryingOptions<[Args][Args extends unknown ? 0 : never]>,
  ): (this: This, ...args: Args) => Promise<Awaited<Result>>;

  /**
   * Holds a slot until `release()`, for work that is not one function, such as a stream. The pipe's `timeout`
   * and `retry` do not apply. With `maxWait: 0` it rejects unless a slot is free now.
   *
   * @example using permit = await pipe.acquire({ key: host });
   */
  acquire(options?: Omit<Bagpipe.TaskOptions, 'retry'>): Promise<Bagpipe.Permit>;

  /** As `Promise.allSettled`: an entry for each item, in input order, and no failure of an item rejects. */
  map<Item, Result>(
    input: Iterable<Item> | AsyncIterable<Item>,
    fn: (item: Item, index: number, context: Bagpipe.Context) => Result,
    options: Bagpipe.MapOptions<Item, true> & { settled: true },
  ): Promise<Bagpipe.Settled<Item, Awaited<Result>>[]>;
  /**
   * The results of `fn` for each item, in input order. Items are pulled as slots come free, or earlier under
   * `readAhead`, and are never refused. The first failure rejects, aborts the signals of the rest, and closes the input.
   */
  map<Item, Result>(
    input: Iterable<Item> | AsyncIterable<Item>,
    fn: (item: Item, index: number, context: Bagpipe.Context) => Result,
    options?: Bagpipe.MapOptions<Item>,
  ): Promise<Awaited<Result>[]>;

  /** Yields an entry for each item, and no failure of an item ends the loop. */
  mapIterable<Item, Result>(
    input: Iterable<Item> | AsyncIterable<Item>,
    fn: (item: Item, index: number, context: Bagpipe.Context) => Result,
    options: Bagpipe.MapIterableOptions<Item, true> & { settled: true },
  ): AsyncIterableIterator<Bagpipe.Settled<Item, Awaited<Result>>>;
  /**
   * As `map`, but yields the results, and runs at most `limit + (readAhead ?? 64)` items ahead.
   * Leaving the loop aborts the rest and closes the input.
   */
  mapIterable<Item, Result>(
    input: Iterable<Item> | AsyncIterable<Item>,
    fn: (item: Item, index: number, context: Bagpipe.Context) => Result,
    options?: Bagpipe.MapIterableOptions<Item>,
  ): AsyncIterableIterator<Awaited<Result>>;

  /** Resolves when nothing runs or waits, no map has input left, and the last callback has returned. */
  onIdle(): Promise<void>;

  /** Resolves when fewer than `limit` tasks wait. Await it before each `add`, for backpressure. */
  onSizeLessThan(limit: number): Promise<void>;

  /**
   * Starts nothing until `resume()`, or for `ms`. A shorter pause does not cut a longer one short.
   *
   * @example pipe.pause(5000, { key: 'example.com' }); // Only the tasks of that key wait.
   * @example pipe.pause(5000, { shared: true }); // Every pipe of its shared limit waits.
   */
  pause(ms?: number, options?: Bagpipe.PauseOptions): void;

  /** Ends the pause of one key, or else that of the pipe, and with `shared` the shared one too. */
  resume(options?: Bagpipe.PauseOptions): void;

  /**
   * Settles every waiting task and open map with an `AbortError`, and returns how many tasks that was.
   * With a `key`, it clears only the tasks of that key. A `key` of `undefined` or `null` is a `TypeError`, so that a
   * missing value cannot clear the whole pipe.
   *
   * @example pipe.clear({ key: tenant });
   */
  clear(options?: { key?: Bagpipe.Key }): number;

  /** The figures of the whole pipe. */
  stats(): Bagpipe.Stats;
  /** How many tasks of one key run and wait. */
  stats(options: { key: Bagpipe.Key }): Pick<Bagpipe.Stats, 'running' | 'waiting'>;

  /** The tasks that hold slots, oldest first. */
  running(): Bagpipe.RunningTask[];

  /**
   * Closes the pipe for good. New and waiting tasks fail with `BagpipeClosedError`, maps pull no more, and
   * nothing is retried. It resolves when the running tasks have ended, and shared slots are given back.
   * With a `timeout`, it resolves within about 250 ms of that deadline, even if Redis does not answer.
   *
   * @example process.once('SIGTERM', () => pipe.shutdown({ timeout: 10_000 }));
   */
  shutdown(options?: {
    /** Ms after which the tasks that still run are aborted and rejected. @default Infinity */
    timeout?: number | undefined;
  }): Promise<void>;

  /**
   * Resolves once a shared limit can be used, or rejects with the cause. If the pipe is shut down first, it rejects
   * with `BagpipeClosedError`. Calling it is optional.
   */
  ready(): Promise<void>;

  /** Waits for idle, and then lets go of a shared limit's connection. Unlike after `shutdown`, tasks may follow. */
  close(): Promise<void>;

  /** Starts the next waiting task if a slot is free. */
  next(): void;

  /** Frees one slot, such as that of a task which will never call back. */
  _next(): void;

  /** Starts a task now, whatever the limit. `args` ends with the callback. */
  run(method: Bagpipe.AnyFunction, args: unknown[]): void;

  /** Returns a function that pushes `method` with its arguments. */
  static limitify<Args extends unknown[]>(
    method: (...args: Args) => unknown,
    pipe: Bagpipe,
  ): (...args: Args) => void;

  on: Bagpipe.Subscribe<this>;
  once: Bagpipe.Subscribe<this>;
  off: Bagpipe.Subscribe<this>;
  addListener: Bagpipe.Subscribe<this>;
  removeListener: Bagpipe.Subscribe<this>;
  prependListener: Bagpipe.Subscribe<this>;
  prependOnceListener: Bagpipe.Subscribe<this>;
}

// Inside the namespace, the name `Bagpipe` is taken by the named export.
import Self = Bagpipe;

declare namespace Bagpipe {
  /** The class itself, for `const { Bagpipe } = require('bagpipe')`. */
  export import Bagpipe = Self;

  interface Options {
    /** Lifts the limit, and starts what waits. A pushed task then has no timeout either. @default false */
    disabled?: boolean | undefined;
    /** Fails a task that cannot start with `TooMuchAsyncCallError`, once `queueLength` tasks wait. @default false */
    refuse?: boolean | undefined;
    /** Sets `queueLength` to the limit times this, once. @default 1 */
    ratio?: number | undefined;
    /** Ms from a task's start until it fails with `BagpipeTimeoutError` and frees its slot. @default null */
    timeout?: number | null | undefined;
    /** Sliding windows, all of which hold. @example [{ limit: 10, interval: 1000 }, { limit: 1000, interval: 3_600_000 }] */
    rate?: Rate | readonly Rate[] | null | undefined;
    /** Ms that a task may wait for its first start before it fails with `BagpipeWaitError`. Maps are exempt. */
    maxWait?: number | null | undefined;
    /** Limits that hold for each `key` by itself. A number stands for `{ limit }`. */
    perKey?: number | PerKey | null | undefined;
    /** For each promise task. A task's own `retry` takes from this what it leaves out. */
    retry?: number | Retry | null | undefined;
    /** For each task, pushed ones too. @default 'release' */
    onTimeout?: OnTimeout | null | undefined;
    /** Makes `limit` a ceiling, and finds the concurrency that the service can take. @default false */
    adaptive?: boolean | Adaptive | null | undefined;
    /** Counts running tasks and rate windows together with every pipe of the same name. */
    shared?: SharedOptions | undefined;
  }

  /** `1` and `'1'` are one key. */
  type Key = string | number | bigint;

  /** With `'hold'`, a task that has timed out keeps its slot and its key until it really ends. */
  type OnTimeout = 'release' | 'hold';

  /** No span of `interval` ms holds more than `limit` starts, or that much cost. */
  interface Rate {
    readonly limit: number;
    readonly interval: number;
    /** With `'cost'`, the window sums the tasks' `cost`. @default 'starts' */
    readonly counts?: 'starts' | 'cost' | undefined;
    /** At most this much of `limit` is used together, and the rest is spread over the interval. */
    readonly burst?: number | undefined;
  }

  interface KeyLimits {
    /** How many tasks of the key may run at once. @default Infinity */
    readonly limit?: number | undefined;
    readonly rate?: Rate | readonly Rate[] | undefined;
    /** Fails a task that cannot start with `TooMuchAsyncCallError`, once this many of its key wait. @default Infinity */
    readonly maxQueue?: number | undefined;
    /**
     * Makes the key's `limit` a ceiling, and finds the concurrency that the key's service can take. An idle key
     * remembers its limit for 60 s. @default false
     */
    readonly adaptive?: boolean | Adaptive | null | undefined;
  }

  interface PerKey extends KeyLimits {
    /**
     * Among tasks of equal priority, the key with the fewest running tasks goes first, and equal keys take turns.
     * Tasks without a key count as one key. @default false
     */
    readonly fair?: boolean | undefined;
    /**
     * Called for each task that has a key. What it returns replaces those limits for that key.
     *
     * @example (tenant) => (paid.has(tenant) ? { limit: 20 } : undefined)
     */
    readonly overrides?: ((key: string) => KeyLimits | undefined | null | false | void) | undefined;
  }

  interface Adaptive {
    /** The limit never falls below this. @default 1 */
    readonly min?: number | undefined;
    /**
     * Whether an error shows that the service is overloaded. A timeout always does. `fetch` resolves on
     * a 503, so the task has to throw.
     *
     * @example (error) => error.status === 429 || error.status === 503
     */
    readonly overloaded?: ((error: any) => boolean) | undefined;
  }

  interface SharedOptions {
    /** Any text, of 1 to 1,024 characters. */
    name: string;
    /**
     * A `redis://`, `rediss://` or `unix://` URL. Without this key the limit is for the threads of this
     * process. A key that is present but empty or `undefined` is an error.
     */
    redis?: string | URL | RedisCluster | RedisSentinels | undefined;
    /** For `rediss://`. */
    tls?: TlsOptions | undefined;
    /** Ms within which the slots of a dead process come back. At least 50. @default 10_000 */
    lease?: number | undefined;
    /** Ms without Redis after which waiting tasks fail with `BagpipeConnectionError`. @default 10_000 */
    connectTimeout?: number | undefined;
  }

  interface RedisCluster {
    /** Any of its nodes. The URLs may differ only in their host and port. */
    cluster: readonly (string | URL)[];
  }

  interface RedisSentinels {
    /** The URLs may differ only in their host and port. Their TLS and their database are the primary's too. */
    sentinels: readonly (string | URL)[];
    /** The name under which they monitor it. */
    primary: string;
    /** The primary's. By default it is the one in the URLs, as is `password`. */
    username?: string | undefined;
    password?: string | undefined;
  }

  /** PEM text, as for `node:tls`. */
  interface TlsOptions {
    /** By default, what Node trusts and what the system trusts. */
    ca?: string | Uint8Array | readonly (string | Uint8Array)[] | undefined;
    cert?: string | Uint8Array | undefined;
    key?: string | Uint8Array | undefined;
  }

  /**
   * Leave `key` out for the whole pipe. On a pipe with limits for keys, a `key` of `undefined` or `null`
   * is a `TypeError`. `ms` must be finite if the pause is `shared`.
   */
  type PauseOptions =
    | { key?: Key | undefined; shared?: false | undefined }
    | { key?: undefined; shared?: boolean | undefined };

  interface Context {
    /** Aborted by the caller's signal, a timeout, a map that fails, a lost lease, or the end of a shutdown. */
    readonly signal: AbortSignal;
    /** From 1. */
    readonly attempt: number;
    /** Corrects this attempt's `cost` once it is known. Less frees room at once, and more delays later tasks. */
    readonly setCost: (cost: number) => void;
  }

  interface Permit extends Omit<Context, 'attempt'>, Disposable {
    /** Frees the slot. A second call does nothing. */
    readonly release: () => void;
  }

  interface TaskOptions {
    /** Names the task in `running()`, in 'settled' and in its errors. At most 2 ** 20 characters. @default the function's name */
    label?: string | number | undefined;
    /** Higher starts first, and equals keep their order. @default 0 */
    priority?: number | undefined;
    /**
     * The task is subject to `perKey`, together with the others of this key. At most 2 ** 20 characters.
     * `null` means no key. On a pipe with limits for keys, `key: undefined` is a `TypeError`, also from a key
     * function, so that a missing value cannot escape the limits.
     */
    key?: Key | null | undefined;
    /** How many slots the task takes: a whole number, up to the limit. @default 1 */
    weight?: number | undefined;
    /**
     * What each attempt uses of a rate that counts cost, or an estimate of it. If `setCost` has shown recent
     * estimates to be too low, the pipe charges more in proportion. A `cost` is a `TypeError` unless the pipe has a
     * rate with `counts: 'cost'`, or `perKey.overrides`. @default 1
     */
    cost?: number | undefined;
    /** Rejects the task at once. If it runs, it keeps its slot until it settles. */
    signal?: AbortSignal | undefined;
    /** Overrides the pipe's, for each attempt. `Infinity` for none. */
    timeout?: number | undefined;
    /** Overrides the pipe's. `Infinity` for none. */
    maxWait?: number | undefined;
    /** Overrides the pipe's. */
    onTimeout?: OnTimeout | undefined;
    /** A number stands for `{ retries }`. By default it is the pipe's, or 0. */
    retry?: number | (Omit<Retry, 'retries'> & { retries?: number | undefined }) | undefined;
  }

  /**
   * Exponential backoff with jitter. A task that backs off gives up the pipe's slot but keeps its key's slot, so
   * that later tasks of the key do not pass it.
   */
  interface Retry {
    /** How many attempts may follow the first. */
    retries: number;
    /** The shortest wait, in ms. It doubles with each retry. @default 100 */
    delay?: number | undefined;
    /** The longest backoff, in ms. @default 30_000 */
    maxDelay?: number | undefined;
    /**
     * Whether to retry this failure. It must answer at once. By default every failure is retried, but an error with
     * the code `ERR_BAGPIPE_INVALID` never is.
     */
    when?: ((error: any, attempt: number) => boolean) | undefined;
    /**
     * For `Retry-After`: how many ms to wait. The task's key is paused for that long, or the whole pipe if the task
     * has no key. `maxDelay` does not shorten the wait. Nothing, NaN, or 0 or less gives the usual backoff.
     */
    after?: ((error: any, attempt: number) => number | undefined | null | false | void) | undefined;
  }

  /** Task options of which `priority`, `key`, `weight`, `cost` and `label` may be functions of the arguments. */
  type VaryingOptions<Args extends unknown[]> = Omit<
    TaskOptions,
    'priority' | 'key' | 'weight' | 'cost' | 'label'
  > & {
    [Name in 'priority' | 'key' | 'weight' | 'cost' | 'label']?:
      TaskOptions[Name] | ((...args: Args) => TaskOptions[Name]);
  };

  type MapOptions<Item, IsSettled extends boolean = false> = VaryingOptions<
    [item: Item, index: number]
  > & {
    /** Whether each result is a `Settled` entry, and a failure does not end the map. @default false */
    settled?: IsSettled | undefined;
    /** Called as each item settles. */
    onProgress?: ((progress: Progress) => void) | undefined;
    /**
     * How many items to pull before they can start. Keys and priorities act among those.
     *
     * By default it is 0, or `limit` up to 64 on a shared pipe. If `key` or `priority` is a function, it is 64, except
     * that `map` over an array, a `Set` or a `Map` looks as far ahead as it needs to, up to 2 ** 20 items.
     */
    readAhead?: number | undefined;
  };

  type MapIterableOptions<Item, IsSettled extends boolean = false> = MapOptions<Item, IsSettled> & {
    /** Whether to yield in input order, and not as results come. @default true */
    ordered?: boolean | undefined;
  };

  type Settled<Item, Result> = PromiseSettledResult<Result> & { item: Item; index: number };

  interface Progress {
    /** Items that have settled, well or not. */
    done: number;
    failed: number;
    /** Known from the start for an array, a `Set` or a `Map`, and otherwise once the input has ended. */
    total: number | undefined;
  }

  /** A pushed task has its `ms` only if it started under a 'settled' listener or `NODE_DEBUG=bagpipe`. */
  interface RunningTask {
    label: string | undefined;
    key: string | undefined;
    /** From 1. */
    attempt: number;
    /** Since this attempt started. */
    ms: number | undefined;
  }

  /** The `diagnostics_channel` named `bagpipe:settled` gets the same, with `pipe`. */
  interface SettledEvent {
    label: string | undefined;
    key: string | undefined;
    /** `'expired'` is by `maxWait`. */
    outcome: 'fulfilled' | 'failed' | 'timedOut' | 'expired' | 'refused' | 'aborted';
    /** `undefined` if it was fulfilled. */
    error: any;
    /** 0 if it never started. */
    attempts: number;
    /** In the queue, and between attempts. */
    waitMs: number;
    /** In all its attempts. */
    runMs: number;
  }

  /** An error of the pipe's own. */
  interface PipeError extends Error {
    code:
      | 'ERR_BAGPIPE_TIMEOUT'
      | 'ERR_BAGPIPE_MAX_WAIT'
      | 'ERR_BAGPIPE_REFUSED'
      | 'ERR_BAGPIPE_CLOSED'
      | 'ERR_BAGPIPE_CONNECTION'
      | 'ERR_BAGPIPE_LEASE'
      | 'ERR_BAGPIPE_INVALID'
      | 'ERR_BAGPIPE_NO_ADDON'
      | 'ABORT_ERR';
    key?: string | undefined;
    label?: string | undefined;
    /** For a timeout: the function's name and source, and its arguments. */
    data?: { name: string; method: string; args: unknown[] } | undefined;
    /** For a `map` that a shutdown has cut short: the items that did finish. */
    results?: Settled<any, any>[] | undefined;
  }

  interface Stats {
    running: number;
    /** As `size`. */
    waiting: number;
    /** Functions that still run after a timeout, or after a shutdown gave them up. Pushed ones do not count. */
    abandoned: number;
    /** How many slots there are now, which differs from `pipe.limit` under `adaptive`. */
    limit: number;
    /** Attempts that have started. This and the rest are totals since the pipe was made. */
    started: number;
    /** The attempts among `started` that were not a task's first. */
    retried: number;
    /** Attempts that ended in time, well or not. */
    finished: number;
    /** Attempts that exceeded `timeout`. */
    timedOut: number;
    /** Tasks that exceeded `maxWait`. */
    expired: number;
    /** Tasks that ended with an error of their own, after any retries. */
    failed: number;
    /** Tasks turned away by `refuse`, by `perKey.maxQueue`, after a shutdown, or for want of Redis. */
    refused: number;
    /** Tasks that were aborted, cleared or dropped, or that a shutdown ended. */
    aborted: number;
  }

  interface QueueEntry {
    method: AnyFunction;
    /** For a pushed task, it ends with the callback. */
    args: any[];
  }

  interface Events {
    /** A `push` or `add` has left more than one task waiting. */
    full: [length: number];
    /** A task has failed after its timeout. */
    outdated: [error: any];
    /** Once for each task, however it ends. */
    settled: [event: SettledEvent];
    /** As `onIdle`. */
    idle: [];
    /** The lease on a shared limit ran out, so others may have the slots of the running tasks. */
    lost: [error: PipeError];
  }

  /** Events of your own are allowed too. */
  type Subscribe<This> = <Name extends keyof Events | (string & {}) | symbol>(
    name: Name,
    listener: (...args: Name extends keyof Events ? Events[Name] : any[]) => void,
  ) => This;

  type AnyFunction = (...args: any[]) => unknown;

  /** The parameters of each of a function's last eight overloads. */
  type Overloads<Method> = Method extends {
    (...args: infer A): unknown;
    (...args: infer B): unknown;
    (...args: infer C): unknown;
    (...args: infer D): unknown;
    (...args: infer E): unknown;
    (...args: infer F): unknown;
    (...args: infer G): unknown;
    (...args: infer H): unknown;
  }
    ? [A, B, C, D, E, F, G, H]
    : never;

  /** A list of parameters without its last, which is the callback. */
  type Leading<Parameters extends unknown[]> =
    Required<Parameters> extends [...infer Head, unknown]
      ? { [Index in keyof Head]: Parameters[Index & keyof Parameters] }
      : Parameters;

  type Writable<Value> = Value extends AnyFunction
    ? Value
    : { -readonly [Key in keyof Value]: Writable<Value[Key]> };

  /** Arguments are inferred as constants, to tell `'utf8'` from any string, which makes arrays readonly. */
  type Fitted<Args, Parameters> = {
    [Index in keyof Args]: [Args[Index]] extends [Parameters[Index & keyof Parameters]]
      ? Args[Index]
      : Writable<Args[Index]>;
  };

  /** The callback of the first overload that takes these arguments. */
  type CallbackAmong<Lists, Args> = Lists extends [infer First extends unknown[], ...infer Rest]
    ? number extends First['length']
      ? AnyFunction
      : [Fitted<Args, First>, Required<First>] extends [
            Readonly<Leading<First>>,
            [...unknown[], infer Callback extends AnyFunction],
          ]
        ? Callback
        : CallbackAmong<Rest, Args>
    : never;

  type CallbackFor<Method, Args> = CallbackAmong<Overloads<Method>, Args>;

  type ArgumentsBeforeCallback<Method> = Overloads<Method>[number] extends infer List
    ? List extends unknown[]
      ? Leading<List>
      : never
    : never;
}

export = Bagpipe;
