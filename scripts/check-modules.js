'use strict';

// node scripts/check-modules.js [project]
//
// Fails if the package's modules import one another in a cycle, counting imports of types, or if one
// assigns to a field that another declares.

const path = require('node:path');
const ts = require('typescript');

const root = path.resolve(process.argv[2] ?? path.join(__dirname, '..'));
const entries = ts.sys.readDirectory(root, ['.js'], [], ['*.js', 'lib/**/*']);
const program = ts.createProgram(entries, {
  allowJs: true,
  checkJs: true,
  types: ['node'],
  target: ts.ScriptTarget.ESNext,
  module: ts.ModuleKind.Node16,
});
const checker = program.getTypeChecker();
const files = program.getSourceFiles().filter(({ fileName }) => entries.includes(fileName));

/** @param {ts.SourceFile} file */
const nameOf = (file) => path.relative(root, file.fileName);

/**
 * Types are imported in comments, so this reads the text and not the syntax tree.
 * @param {ts.SourceFile} file
 */
function importsOf(file) {
  const specifiers = file.text.matchAll(/(?:require\(|import\(|@import .* from )'(\.[^']*)'/g);
  const targets = Array.from(specifiers, ([, specifier]) =>
    path.resolve(file.fileName, '..', specifier),
  );
  /** @type {(other: ts.SourceFile) => boolean} */
  const isTarget = ({ fileName }) =>
    targets.some((target) => [target, `${target}.js`].includes(path.resolve(fileName)));
  return files.filter(isTarget);
}

function* cycles() {
  const visited = new Set();
  /** @type {(file: ts.SourceFile, trail: ts.SourceFile[]) => Generator<string>} */
  function* visit(file, trail) {
    if (trail.includes(file))
      yield `Import cycle: ${[...trail.slice(trail.indexOf(file)), file].map(nameOf).join(' -> ')}`;
    if (visited.has(file)) return;
    visited.add(file);
    for (const next of importsOf(file)) yield* visit(next, [...trail, file]);
  }
  for (const file of files) yield* visit(file, []);
}

/**
 * Whether this expression is assigned to, incremented or deleted, also as part of a pattern.
 * @param {ts.Node} node
 * @returns {boolean}
 */
function isWritten(node) {
  const { parent } = node;
  const { FirstAssignment, LastAssignment, PlusPlusToken, MinusMinusToken } = ts.SyntaxKind;
  if (ts.isBinaryExpression(parent)) {
    const { kind } = parent.operatorToken;
    return parent.left === node && kind >= FirstAssignment && kind <= LastAssignment;
  }
  if (ts.isPrefixUnaryExpression(parent) || ts.isPostfixUnaryExpression(parent)) {
    return parent.operator === PlusPlusToken || parent.operator === MinusMinusToken;
  }
  const isPattern = [
    ts.isArrayLiteralExpression,
    ts.isObjectLiteralExpression,
    ts.isPropertyAssignment,
    ts.isParenthesizedExpression,
  ].some((is) => is(parent));
  return ts.isDeleteExpression(parent) || (isPattern && isWritten(parent));
}

/**
 * A class may write the fields that it inherits.
 * @param {ts.Node} node
 * @returns {Generator<string>}
 */
function* foreignWrites(node) {
  if (
    ts.isPropertyAccessExpression(node) &&
    node.expression.kind !== ts.SyntaxKind.ThisKeyword &&
    isWritten(node)
  ) {
    const file = node.getSourceFile();
    const owners =
      checker.getSymbolAtLocation(node)?.declarations?.map((at) => at.getSourceFile()) ?? [];
    const owner = owners.find((other) => other !== file && files.includes(other));
    const { line } = file.getLineAndCharacterOfPosition(node.getStart());
    if (owner)
      yield `${nameOf(file)}:${line + 1} writes \`${node.getText()}\`, a field of ${nameOf(owner)}`;
  }
  for (const child of node.getChildren()) yield* foreignWrites(child);
}

const faults = [...cycles(), ...files.flatMap((file) => [...foreignWrites(file)])];
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
