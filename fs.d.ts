/// <reference types="node" />

export type Path = string | Buffer | URL;

export interface ReadFileOptions {
  encoding?: BufferEncoding | null | undefined;
  signal?: AbortSignal | undefined;
  /** Any flag but `'r'` sends the read to Node. */
  flag?: string | undefined;
}

type Callback<Data> = (error: NodeJS.ErrnoException | null, data: Data) => void;
type AsText = BufferEncoding | (ReadFileOptions & { encoding: BufferEncoding });
type AsBytes = (ReadFileOptions & { encoding?: null }) | null | undefined;

/**
 * `fs.readFile`, with the same results and errors, in one trip to another thread and not four. With no
 * callback it returns a promise. When no descriptor is left it waits up to two seconds for one.
 *
 * @example pipe.push(readFile, path, 'utf8', (error, text) => {});
 */
export function readFile(path: Path | number, options: AsText, callback: Callback<string>): void;
export function readFile(path: Path | number, options: AsBytes, callback: Callback<Buffer>): void;
export function readFile(
  path: Path | number,
  options: ReadFileOptions | BufferEncoding | null | undefined,
  callback: Callback<string | Buffer>,
): void;
export function readFile(path: Path | number, callback: Callback<Buffer>): void;
export function readFile(path: Path | number, options: AsText): Promise<string>;
export function readFile(path: Path | number, options?: AsBytes): Promise<Buffer>;
export function readFile(
  path: Path | number,
  options?: ReadFileOptions | BufferEncoding | null,
): Promise<string | Buffer>;

/** `'xxh3'` is the 64-bit XXH3. It is much the quickest, and is not for use against an adversary. */
export type HashAlgorithm = 'sha256' | 'sha1' | 'md5' | 'xxh3';

/**
 * The hash of a regular file, in hex. It is streamed on another thread, in constant memory. With no
 * callback it returns a promise.
 *
 * @example pipe.push(hashFile, path, 'sha256', (error, hex) => {});
 */
export function hashFile(path: Path, algorithm: HashAlgorithm, callback: Callback<string>): void;
export function hashFile(path: Path, algorithm: HashAlgorithm): Promise<string>;

export type EntryType = 'file' | 'directory' | 'symlink' | 'other';

export interface WalkOptions {
  /** Which types to yield. @default ['file'] */
  types?: readonly EntryType[] | undefined;
  /** Gives each regular file its `data`: a Buffer, or a string in this encoding. @default false */
  read?: boolean | BufferEncoding | undefined;
  /** Gives each regular file its `hash`, in hex, in constant memory at any size. */
  hash?: HashAlgorithm | undefined;
  /** Gives each entry its `stats`, from `lstat`, or from `stat` for a link that is followed. @default false */
  stats?: boolean | undefined;
  /** A file of more bytes is yielded without `data` or `hash`, and is not read. @default Infinity */
  maxSize?: number | undefined;
  /** Makes each `path` start from the root, with `/` on every platform. @default false */
  relative?: boolean | undefined;
  /**
   * Yields only what matches. A glob is matched against the whole path from the root: braces are expanded
   * as in bash, and the rest matches as in tinyglobby with `dot: true`. One that ends in `/` matches only
   * directories. One that begins with `!` leaves out what it matches, and all that is in it. A link whose
   * whole path a glob spells out is followed. A glob that leads out of the root is a `TypeError`.
   *
   * @example ['src/**', '*.{js,ts}', '!src/generated']
   */
  include?: string | readonly string[] | undefined;
  /** Leaves out what matches, and does not enter a directory that does. */
  exclude?: string | readonly string[] | undefined;
  /**
   * Leaves out `.git` and what git ignores: by `.gitignore` files up to the top of the repository,
   * `info/exclude`, and `core.excludesFile` in any of git's configs. @default false
   */
  gitignore?: boolean | undefined;
  /** 1 is the entries of the root itself. @default Infinity */
  maxDepth?: number | undefined;
  /**
   * Gives a link its target's type, and enters it. One that is broken, or leads back to an ancestor,
   * stays a symlink. A directory with two paths is walked twice. @default false
   */
  followSymlinks?: boolean | undefined;
  /**
   * The most threads in use at once, each with up to four descriptors. More than 16 counts as 16. Raise it for a
   * network disk. The default is the number of cores, from 2 to 8.
   */
  limit?: number | undefined;
  /**
   * Gets each error, and the walk goes on. Without it the first throws. A root that is bad, or that is moved
   * during the walk, always throws.
   */
  onError?: ((error: NodeJS.ErrnoException) => void) | undefined;
  /** Ends the walk, which throws the signal's reason. */
  signal?: AbortSignal | undefined;
}

interface Located {
  /** The root joined with the entry, or with `relative` the path from the root. */
  path: string;
  /** Only if the path is not valid UTF-8, in which case `path` does not open it and this does. */
  pathBuffer?: Buffer | undefined;
}

/** The numbers of `fs.Stats` with these names. */
export type Stats = Record<
  'size' | 'blocks' | 'mtimeMs' | 'ctimeMs' | 'mode' | 'dev' | 'ino' | 'nlink',
  number
>;

/** `Data` and `Hash` are what a regular file carries. */
export type Entry<
  Data = undefined,
  Type extends EntryType = EntryType,
  Hash = undefined,
  EntryStats = undefined,
> = Type extends 'file'
  ? Located & { type: Type; data: Data; hash: Hash; stats: EntryStats }
  : Located & { type: Type; data?: undefined; hash?: undefined; stats: EntryStats };

export interface Walk<Item> extends AsyncIterableIterator<Item> {
  /** All the entries that are left. */
  toArray(): Promise<Item[]>;
}

type DataFor<Read> = Read extends BufferEncoding ? string : Read extends true ? Buffer : undefined;

/** With `maxSize`, a file may lack what it would otherwise carry. */
type UpTo<MaxSize, Value> = MaxSize extends number ? Value | undefined : Value;

/**
 * The entries under `root`, in no fixed order but that a directory comes before what is in it. The walk runs on other threads, a bounded way ahead of
 * the loop, and ends when the loop is left.
 *
 * @example
 * for await (const { path, data } of walk('src', { include: '*.js', read: 'utf8' })) index(path, data);
 */
export function walk<
  Read extends WalkOptions['read'] = false,
  Type extends EntryType = 'file',
  Hash extends WalkOptions['hash'] = undefined,
  HasStats extends WalkOptions['stats'] = false,
  MaxSize extends WalkOptions['maxSize'] = undefined,
>(
  root: Path,
  options?: Omit<WalkOptions, 'read' | 'types' | 'hash' | 'stats' | 'maxSize'> & {
    read?: Read | undefined;
    types?: readonly Type[] | undefined;
    hash?: Hash | undefined;
    stats?: HasStats | undefined;
    maxSize?: MaxSize | undefined;
  },
): Walk<
  Entry<
    UpTo<MaxSize, DataFor<Read>>,
    Type,
    UpTo<MaxSize, Hash extends HashAlgorithm ? string : undefined>,
    HasStats extends true ? Stats : undefined
  >
>;

export {};
