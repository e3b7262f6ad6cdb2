'use strict';

require('./binary.js').loadAddon('`bagpipe/native`', require('./visible-loader.js'));
