// Compiled, not run. CommonJS gets the class both as the module and under its name.

import Whole = require('bagpipe-rs');
import { Bagpipe, type Options } from 'bagpipe-rs';

const options: Options = { timeout: 1 };
const named: Bagpipe = new Bagpipe(1, options);
const whole: Whole = named;
const stats: Bagpipe.Stats = whole.stats();
