'use strict';

// Importing this puts the addon in a bundle, and throws if it cannot be used.

require('./lib/backend/addon.js').loadAddon('`bagpipe/native`');
