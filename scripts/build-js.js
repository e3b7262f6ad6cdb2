'use strict';

// Joins the JavaScript into the few files of dist/node, which are what is shipped and tested. Node takes a fifth of
// a millisecond to load even an empty file, so the source would take longer to load than a short script runs.
//
// Each file is a *chunk*: a table of modules, each of which still runs only when it is first required. A script that
// only pushes loads one chunk. A bundler would have V8 parse each module twice, which costs a tenth of such a script.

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

/** A module is in the first chunk that lists it. A chunk exports its `main` module, or else its table. */
const CHUNKS = [
  { name: 'bagpipe-rs', main: 'index.js', ids: closureOf('index.js') },
  { name: 'alarm', ids: closureOf('lib/scheduler/alarm.js') },
  { name: 'promises', ids: closureOf('lib/tasks/promise-task.js') },
  { name: 'maps', ids: closureOf('lib/map/to-array.js', 'lib/map/to-iterable.js') },
  { name: 'native', main: 'lib/backend/native.js', ids: ['lib/backend/native.js'] },
  { name: 'fs', main: 'lib/fs/index.js', ids: ALL.filter((id) => id.startsWith('lib/fs/')) },
  { name: 'others', ids: ALL },
];

/** @param {string} id */
const chunkOf = (id) => CHUNKS.find(({ ids }) => ids.includes(id));

/** The first chunk keeps the loaded modules of all. One that throws is tried again next time, as it is in Node. */
const LOADER = `const loaded = {};
function load(id, tableOf) {
  if (id in loaded) return loaded[id];
  const module = { exports: {} };
  (modules[id] ?? tableOf()[id])(module, module.exports, load);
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
  const chunk = chunkOf(id);
  if (chunk === undefined) throw new Error(`${from} requires ${name}, which is not there`);
  if (chunk === CHUNKS[0]) return `load('${id}')`;
  return `load('${id}', () => ${chunk === chunkOf(from) ? 'modules' : `require('./${chunk.name}.js')`})`;
}

/** @param {typeof CHUNKS[number]} chunk */
function endOf(chunk) {
  const [first] = CHUNKS;
  if (chunk === first)
    return `${LOADER}module.exports = Object.defineProperty(load('${chunk.main}'), ${LOAD}, { value: load });\n`;
  const main = `require('./${first.name}.js')[${LOAD}]('${chunk.main}', () => modules)`;
  return `module.exports = ${chunk.main ? main : 'modules'};\n`;
}

/** @param {typeof CHUNKS[number]} chunk */
function write(chunk) {
  let text = `'use strict';\nconst modules = {};\n`;
  const sections = [];
  for (const id of new Set(chunk.ids.filter((id) => chunkOf(id) === chunk))) {
    const linked = sourceOf(id).replace(/\brequire\('(\..*?)'\)/g, (_, name) => link(id, name));
    // Node prints the whole line that an uncaught exception comes from.
    const options = {
      minifyWhitespace: true,
      lineLimit: 120,
      sourcemap: true,
      sourcesContent: false,
    };
    const { code, map } = transformSync(linked, { ...options, sourcefile: `../../${id}` });
    // The parentheses have V8 compile the function as it first reads it.
    text += `modules['${id}'] = (function (module, exports, load) {\n`;
    sections.push({
      offset: { line: text.split('\n').length - 1, column: 0 },
      map: JSON.parse(map),
    });
    text += `${code}});\n`;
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
