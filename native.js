'use strict';

// Importing this puts the addon in a bundle, and throws if it cannot be used.

require('./dist/node/native.js');
