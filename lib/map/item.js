'use strict';

// The task for one item of a map.

const { Source } = require('../scheduler/codes.js');
const { AsyncTask } = require('../tasks/async-task.js');

/**
 * @typedef {object} Owner The map.
 * @property {import('../core/dispatcher.js').Dispatcher} dispatcher
 * @property {Function} method
 * @property {import('../options/task-options.js').TaskOptions} options
 * @property {import('../core/scope.js').Scope} scope
 * @property {(isFirst: boolean) => void} onItemStarted
 * @property {() => void} onItemBackoff
 * @property {(item: MapItem, ending: import('../core/monitor.js').Ending, result: unknown) => void} onItemSettled
 * @property {() => void} pump
 */

class MapItem extends AsyncTask {
  /**
   * @param {Owner} map
   * @param {unknown} item
   * @param {number} index
   * @param {number} position Among the map's unsettled items.
   */
  constructor(map, item, index, position) {
    super(map.dispatcher, map.method, map.options, map.scope);
    this.map = map;
    this.item = item;
    this.index = index;
    this.position = position;
    this.isWaiting = true;
  }

  /** @param {number} position */
  moveTo(position) {
    this.position = position;
  }

  /**
   * @param {import('../options/task-options.js').TaskOptions} options Its own.
   * @param {number} arrival
   */
  submit(options, arrival) {
    this.options = options;
    this.admit(this.dispatcher.scheduler.submit(Source.MapItem, options, arrival));
  }

  args() {
    return [this.item, this.index];
  }

  /** @param {import('../tasks/task-context.js').TaskContext} context */
  call(context) {
    const { map } = this;
    this.isWaiting = false;
    map.onItemStarted(context.attempt === 1);
    try {
      return this.method.call(undefined, this.item, this.index, context);
    } finally {
      map.pump();
    }
  }

  /**
   * @param {import('../core/monitor.js').Ending} ending
   * @param {unknown} result
   */
  onSettled(ending, result) {
    this.map.onItemSettled(this, ending, result);
  }

  onBackoff() {
    this.isWaiting = true;
    this.map.onItemBackoff();
  }
}

module.exports = { MapItem };
