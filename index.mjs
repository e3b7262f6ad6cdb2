// Without this file, TypeScript would offer the statics of the class as named exports.
export { default, default as Bagpipe } from './dist/node/bagpipe-rs.js';
