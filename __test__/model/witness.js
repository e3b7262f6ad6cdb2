'use strict';

// Checks what a pipe reports of its tasks, in 'settled' and `running()`, against what the rules know.
// Each task has a label of its own.

const TOTALS = ['failed', 'expired', 'refused', 'aborted'];

class Witness {
  byLabel = new Map();
  hasPermits = false;
  counts = Object.fromEntries([...TOTALS, 'retried'].map((name) => [name, 0]));
  /** A slot that is freed by hand is taken to be the oldest push's, which need not be the right one. */
  mayConfusePushes = false;

  constructor(pipe, rules, isListening) {
    Object.assign(this, { pipe, rules, isListening });
    if (isListening) pipe.on('settled', (event) => this.hear(event));
  }

  /** Returns the label. */
  name(task) {
    task.label = `${task.kind} ${this.byLabel.size}`;
    this.hasPermits ||= Boolean(task.isPermit);
    this.byLabel.set(task.label, task);
    return task.label;
  }

  hear({ label, key, outcome, error, attempts, waitMs, runMs }) {
    const [{ rules, counts }, task] = [this, this.byLabel.get(label)];
    this.notePermits();
    rules.check(!task.isReported, 'reported twice');
    task.isReported = true;
    task.isSettled ||= task.kind === 'item';
    counts[outcome]++;
    counts.retried += Math.max(attempts - 1, 0);
    rules.check(key === task.key, 'reported with another key');
    rules.check((error === undefined) === (outcome === 'fulfilled'), `${outcome} with ${error}`);
    const spare = rules.clock.now - task.arrivedAt - waitMs - runMs;
    rules.check((rules.clock.isReal ? spare > -0.01 : spare === 0) || task.map, 'reported times');
    task.reportedAttempts = attempts;
  }

  /** A permit has no function in which its start could be seen. */
  notePermits() {
    if (!this.hasPermits) return;
    for (const { label } of this.pipe.running()) {
      const task = this.byLabel.get(label);
      if (task?.isPermit && task.attempts === 0) this.rules.start(task);
    }
  }

  /** Call it after `Rules.catchUp`. */
  compare() {
    const [running, expected] = [this.pipe.running(), this.rules.holders(true)];
    const isShown = (label) =>
      !/^(push|run)/.test(label ?? 'push') || (this.isListening && !this.mayConfusePushes);
    const describe = ({ label, key, attempts, start }) => ({
      label,
      key,
      attempt: attempts,
      ms: this.rules.clock.now - start.at,
    });
    expected.sort((a, b) => a.start.index - b.start.index);
    const ours = [running.length, running.filter(({ label }) => isShown(label))];
    const theirs = [expected.length, expected.filter(({ label }) => isShown(label)).map(describe)];
    this.rules.check(
      JSON.stringify(ours) === JSON.stringify(theirs),
      `running() is ${JSON.stringify(ours)}`,
    );
    const stats = this.pipe.stats();
    for (const name of this.isListening ? TOTALS : [])
      this.rules.check(stats[name] === this.counts[name], `the events do not add up to ${name}`);
  }

  /** Call it when the pipe is idle. A map may be over before it has taken an item that it pulled. */
  finish() {
    const { retried, abandoned } = this.pipe.stats();
    expect(abandoned).toBe(0);
    if (!this.isListening) return;
    const isWrong = ({ isReported, reportedAttempts = 0, attempts, map }) =>
      (!isReported && !map) || reportedAttempts !== attempts;
    expect([...this.byLabel.values()].filter(isWrong).map(({ label }) => label)).toEqual([]);
    expect(retried).toBe(this.counts.retried);
  }
}

module.exports = { Witness };
