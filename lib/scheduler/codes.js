'use strict';

// Written by `cargo test`. `crates/core/src/protocol/codes.rs` explains each code.

exports.Op = { Submit: 0, SubmitWithOptions: 1, End: 2, Next: 3, CheckStack: 4, EndOrRetry: 5, Confirm: 6, Configure: 7, Pause: 8, Resume: 9, SetCost: 10, Force: 11, SetActive: 12, FreeSlot: 13, Cancel: 14, Untrack: 15, Hold: 16, SetKeyLimits: 17, MoveBefore: 18, ShutDown: 19, CancelShutdownDeadline: 20, Wake: 21, FireDue: 22, Read: 23, ReadKey: 24, ListQueued: 25, ListWaiting: 26, ListRunning: 27, TakeList: 28, AppendKey: 29, ReadClock: 30, CountStuck: 31 };
exports.Int = { Op: 0, Pipe: 1, Requests: 2, Answer: 3, Notices: 4, Ticket: 5, Source: 6, Outcome: 7, Count: 8, Key: 9, HasKeyLimits: 10, IsShared: 11 };
exports.Float = { Now: 0, Arrival: 1, Priority: 2, Weight: 3, Cost: 4, Timeout: 5, MaxWait: 6, Retries: 7, Spent: 8, Delay: 9, MaxDelay: 10, Millis: 11, Serial: 12, GrantTime: 13, Correction: 14, Estimate: 15, OldCost: 16, Value: 17, Start: 18, End: 19, Running: 20, Waiting: 21, AlarmTime: 22 };
exports.Verdict = { None: 0, Start: 1, Ready: 2, Queued: 3, QueuedFull: 4, Rejected: 5, Expired: 6, Refused: 7, TimedOut: 8, Retry: 9, Overdue: 10, Idle: 11, TooDeep: 12 };
exports.Flag = { More: 32, Confirm: 64 };
exports.Request = { AtGivenTime: 1, DespiteDepth: 2, MayDrop: 4 };
exports.Notice = { Deep: 1, Alarm: 2, AlarmIsAwaited: 4, Dropped: 8 };
exports.Count = { Active: 0, Running: 1, Queued: 2, Waiting: 3, Backlog: 4, IsIdle: 5, IsPaused: 6, IsFifo: 7, Limit: 8 };
exports.Source = { Push: 0, Add: 1, MapItem: 2, Placeholder: 3 };
exports.Outcome = { Fulfilled: 0, Failed: 1, Overloaded: 2, TimedOut: 3, Aborted: 4 };
exports.Reason = { QueueFull: 0, Closed: 1, Expired: 2, TooHeavy: 3, TooCostly: 4, InvalidLimit: 5 };
exports.PolicyKind = { Rate: 0, Adaptive: 1 };
exports.Layout = { VerdictMask: 31, TicketShift: 7, Floats: 23, List: 1024, Ints: 12, Text: 256 };
