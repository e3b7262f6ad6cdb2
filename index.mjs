// The class is the only export. Without this file, TypeScript would offer its statics as named ones.
export { default } from './index.js';
