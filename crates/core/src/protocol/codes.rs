//! The integers of the protocol. `tests/codes.rs` writes them to `lib/scheduler/codes.js`.

codes! {
    /// What JavaScript asks for. Each comment begins with the registers that the op reads, and `->` leads to
    /// those that it sets. The order matters to the methods below.
    Op {
        /// `Source`, `Arrival`: a task with plain options arrives. A placeholder `-> Arrival`.
        Submit,
        /// Those, and `Key`, `HasKeyLimits`, `Priority`, `Weight`, `Cost`, `Timeout`, `MaxWait`.
        SubmitWithOptions,
        /// `Ticket`, `Outcome`: a task has ended, and the next may start.
        End,
        /// The next task may start.
        Next,
        /// Does nothing, unless the stack is deep.
        CheckStack,
        /// `Ticket`, `Outcome`, `Retries`, `Spent`, `Delay`, `MaxDelay`: an attempt has failed. The answer is
        /// `Retry` if the task backs off. It starts no other task.
        EndOrRetry,
        /// The function of the task whose answer had `Flag::Confirm` has returned.
        Confirm,
        /// The list has the settings, as `operands::settings` reads them.
        Configure,
        /// `Key`, `IsShared`, `Millis`
        Pause,
        /// `Key`, `IsShared`
        Resume,
        /// `Key`, `HasKeyLimits`, `Serial`, `Correction`, `Estimate`, `OldCost`, `Cost`, `GrantTime -> Correction`
        SetCost,
        /// `Value` is 1 to start and 0 to queue a push that ignores the limits.
        Force,
        /// `Value` is the new count of active slots. Lists the pushed tasks that have ended by that.
        SetActive,
        /// Frees `Value` slots. Lists the pushed task that has ended by that, if any.
        FreeSlot,
        /// `Ticket`: forgets a task that does not run.
        Cancel,
        /// `Ticket`. Answers in `Value` how many slots the task holds.
        Untrack,
        /// `Ticket`: it has timed out, and keeps its slot.
        Hold,
        /// `Key`, and its limits in the list.
        SetKeyLimits,
        /// `Ticket`, and in `Value` the ticket to go before, or -1.
        MoveBefore,
        /// `Millis` until `Verdict::Overdue`.
        ShutDown,
        CancelShutdownDeadline,
        /// The alarm has rung, or a shared limit has news. `-> Now`
        Wake,
        /// `Value`: fires one timer that was due by that time. If there is none, the alarm is set anew.
        FireDue,
        /// `Count -> Value`
        Read,
        /// `Key -> Running`, `Waiting`
        ReadKey,
        /// `Start`, `End`: lists those positions of the queue.
        ListQueued,
        /// `Key`: lists the tasks that are queued or backing off, oldest first.
        ListWaiting,
        ListRunning,
        /// `Start -> Value`: copies the last listing from there on to the list, and gives its whole length.
        TakeList,
        /// `Start`: the text is the part of the next key that begins there, and fills the text.
        AppendKey,
        /// `-> Now`
        ReadClock,
        /// `-> Running`, `Waiting`: what would be left undone in all the pipes, if the thread ended now.
        CountStuck,
    }
}

impl Op {
    /// Whether it is answered with `Notice::Deep` when much of the stack is in use.
    pub(super) fn minds_stack(self) -> bool {
        self <= Self::CheckStack
    }

    /// Whether its answer can have `Flag::More`. After the others, JavaScript is in the middle of a change.
    pub(super) fn may_continue(self) -> bool {
        self <= Self::SetActive
    }

    pub(super) fn needs_pipe(self) -> bool {
        self < Self::TakeList
    }
}

codes! {
    /// The integer registers.
    Int {
        Op,
        Pipe,
        /// The bits of each `Request` that goes with the op.
        Requests,
        Answer,
        /// The bits of each `Notice`, if the answer is negative.
        Notices,
        Ticket,
        Source,
        Outcome,
        Count,
        /// The length of a key whose last part is the text, or -1 for no key.
        Key,
        /// Whether the list has the key's own limits.
        HasKeyLimits,
        IsShared,
    }
}

codes! {
    /// The floating-point registers. Times are in milliseconds.
    Float {
        /// The time of the op, if it has `Request::AtGivenTime`. The start of any task but a push sets it.
        Now,
        /// That of the placeholder whose place a map's task takes, or 0.
        Arrival,
        Priority,
        Weight,
        Cost,
        /// NaN for the pipe's, as with `MaxWait`.
        Timeout,
        MaxWait,
        Retries,
        Spent,
        Delay,
        MaxDelay,
        Millis,
        /// With `GrantTime`, it is set by a start that has `Flag::Confirm`.
        Serial,
        GrantTime,
        Correction,
        Estimate,
        OldCost,
        Value,
        Start,
        End,
        Running,
        Waiting,
        /// `Notice::Alarm` sets this, and `Now`.
        AlarmTime,
    }
}

codes! {
    /// The lowest bits of an answer.
    Verdict {
        None,
        /// Start the task with this ticket.
        Start,
        /// The map whose placeholder this is may pull an item.
        Ready,
        Queued,
        /// The same, and the pipe must emit 'full'.
        QueuedFull,
        /// The task is turned away on arrival, and the ticket is the `Reason`. For `TooCostly`, `Value` is the limit.
        Rejected,
        Expired,
        /// The task was queued only to ask a shared limit.
        Refused,
        TimedOut,
        /// The task backs off, and keeps its ticket.
        Retry,
        /// The deadline of a shutdown has come.
        Overdue,
        /// The pipe has just gone idle.
        Idle,
        /// Nothing was done, since a task would start too deep in the stack. Ask again after unwinding.
        TooDeep,
    }
}

codes! {
    /// The bits of an answer between its verdict and its ticket.
    Flag {
        /// Ask `Op::Next` after carrying out this answer.
        More,
        /// Ask `Op::Confirm` when the task's function returns.
        Confirm,
    }
}

codes! {
    Request {
        /// The pipe does not go by the real clock.
        AtGivenTime,
        /// The stack is deep, but is known to have room.
        DespiteDepth,
        /// Drop the pipe's state if nothing is left to remember.
        MayDrop,
    }
}

codes! {
    /// What is for the client of the scheduler alone.
    Notice {
        /// Nothing was done, since the stack is deep. The verdict is `TooDeep` if a task might have started.
        Deep,
        /// Set the alarm anew. An `AlarmTime` of infinity clears it.
        Alarm,
        /// A task depends on the alarm, which must keep the process alive.
        AlarmIsAwaited,
        /// The pipe's state has been dropped, and its id is free.
        Dropped,
    }
}

codes! {
    Count {
        Active,
        Running,
        Queued,
        Waiting,
        Backlog,
        IsIdle,
        IsPaused,
        IsFifo,
        Limit,
    }
}

pub const VERDICT_BITS: u32 = 5;
pub const TICKET_SHIFT: u32 = VERDICT_BITS + Flag::ALL.len() as u32;
/// The lengths of the list and of the text.
pub const LIST: usize = 1024;
pub const TEXT: usize = 256;
