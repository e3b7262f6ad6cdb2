'use strict';

// Joins the JavaScript into the few files of dist/node, which are what is shipped and tested. Node takes a fifth of
// a millisecond to load even an empty file, so the source would take longer to load than a short script runs.
//
// Each file is a *chunk*: a table of modules, each of which still runs only when it is first required. The whole limiter
// is one chunk, because a program that needs a limiter may have no descriptor left with which to load more. A bundler
// would have V8 parse each module twice, which costs a tenth of a short script.

const fs = require('node:fs');
const path = require('node:path');
const { FlattenMap, encodedMap } = require('@jridgewell/trace-mapping');
const { transformSync } = require('esbuild');

const ROOT = path.join(__dirname, '..');
/** It is as deep as lib/backend, so the path to the addon is the same from both. */
const OUT = path.join(ROOT, 'dist/node');
const LOAD = "Symbol.for('bagpipe-rs.load')";

/** These stay files of their own: one is large, and in the other a user's bundler has to see the `require`. */
const APART = ['lib/backend/wasm-module.js', 'lib/backend/visible-loader.js'];

/** @param {string} id The path of a module from the root. */
const sourceOf = (id) => fs.readFileSync(path.join(ROOT, id), 'utf8');

/** @type {(from: string, name: string) => string} */
const resolve = (from, name) => path.posix.join(from, '..', name.replace(/(\.js)?$/, '.js'));

/** @type {(...ids: string[]) => string[]} These modules, and those that they require as they load. */
const closureOf = (...ids) =>
  ids.flatMap((id) => {
    const eager = sourceOf(id).matchAll(/^(?:const \w+|const {.*}|}) = require\('(\..*?)'\)/gm);
    return [id, ...closureOf(...Array.from(eager, ([, name]) => resolve(id, name)))];
  });

const ALL = fs
  .readdirSync(path.join(ROOT, 'lib'), { recursive: true, encoding: 'utf8' })
  .map((name) => `lib/${name.replaceAll(path.sep, '/')}`)
  .filter((id) => id.endsWith('.js') && !APART.includes(id));

const isOfFiles = (/** @type {string} */ id) => id.startsWith('lib/fs/');
const NATIVE = 'lib/backend/native.js';

/** One for each entry point. */
const CHUNKS = [
  {
    name: 'bagpipe-rs',
    main: 'index.js',
    ids: ['index.js', ...ALL.filter((id) => !isOfFiles(id) && id !== NATIVE)],
  },
  { name: 'native', main: NATIVE, ids: [NATIVE] },
  { name: 'fs', main: 'lib/fs/index.js', ids: ALL.filter(isOfFiles) },
];

const EAGER = closureOf('index.js');

/** @param {string} id */
const chunkOf = (id) => CHUNKS.find(({ ids }) => ids.includes(id));

/** The first chunk keeps the loaded modules of all. One that throws is tried again next time, as it is in Node. */
const LOADER = `const loaded = {};
function load(id, table = modules) {
  if (id in loaded) return loaded[id];
  const module = { exports: {} };
  table[id](module, module.exports, load);
  return (loaded[id] = module.exports);
}
`;

/**
 * What stands for `require(name)` in the module `from`.
 * @param {string} from
 * @param {string} name
 */
function link(from, name) {
  const id = resolve(from, name);
  if (APART.includes(id)) return `require('../../${id}')`;
  if (chunkOf(id) === CHUNKS[0]) return `load('${id}')`;
  if (chunkOf(id) === chunkOf(from)) return `load('${id}', modules)`;
  throw new Error(`${from} requires ${name}, which is in neither its own chunk nor the first`);
}

/** @param {typeof CHUNKS[number]} chunk */
function endOf(chunk) {
  const [first] = CHUNKS;
  if (chunk === first)
    return `${LOADER}module.exports = Object.defineProperty(load('${chunk.main}'), ${LOAD}, { value: load });\n`;
  return `module.exports = require('./${first.name}.js')[${LOAD}]('${chunk.main}', modules);\n`;
}

/** @param {typeof CHUNKS[number]} chunk */
function write(chunk) {
  let text = `'use strict';\nconst modules = {};\n`;
  const sections = [];
  for (const id of chunk.ids) {
    const linked = sourceOf(id).replace(/\brequire\('(\..*?)'\)/g, (_, name) => link(id, name));
    // Node prints the whole line that an uncaught exception comes from.
    const options = {
      minifyWhitespace: true,
      lineLimit: 120,
      sourcemap: true,
      sourcesContent: false,
    };
    const { code, map } = transformSync(linked, { ...options, sourcefile: `../../${id}` });
    // Parentheses have V8 compile a function as it first reads it, where otherwise it only skims.
    const [open, close] = EAGER.includes(id) ? '()' : ['', ''];
    text += `modules['${id}'] = ${open}function (module, exports, load) {\n`;
    sections.push({
      offset: { line: text.split('\n').length - 1, column: 0 },
      map: JSON.parse(map),
    });
    text += `${code}}${close};\n`;
  }
  text += endOf(chunk);
  const file = path.join(OUT, `${chunk.name}.js`);
  fs.writeFileSync(file, `${text}//# sourceMappingURL=${chunk.name}.js.map\n`);
  fs.writeFileSync(
    `${file}.map`,
    JSON.stringify(encodedMap(new FlattenMap({ version: 3, sections }))),
  );
}

fs.rmSync(OUT, { recursive: true, force: true });
fs.mkdirSync(OUT, { recursive: true });
CHUNKS.forEach(write);
