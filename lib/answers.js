'use strict';

// Reads the integers that the scheduler answers with. `src/binding/answer.rs` has the layout.

const { Verdict, Layout } = require('./native');

const { StartTracked } = Verdict;
const { VerdictMask, More, Full, TicketShift } = Layout;

/** @param {number} answer */
const verdictOf = (answer) => answer & VerdictMask;

/** @param {number} answer */
const ticketOf = (answer) => answer >> TicketShift;

/** @param {number} answer */
const isStart = (answer) => verdictOf(answer) <= StartTracked;

/** @param {number} answer */
const isTracked = (answer) => verdictOf(answer) === StartTracked;

/** @param {number} answer */
const hasMore = (answer) => (answer & More) !== 0;

/** @param {number} answer */
const isFull = (answer) => (answer & Full) !== 0;

module.exports = { verdictOf, ticketOf, isStart, isTracked, hasMore, isFull };
