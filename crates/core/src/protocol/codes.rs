//! The integers of the protocol. JavaScript gets them from `constants`, so they are written once.

use super::registers::{INTEGERS, NUMBERS, TEXT};
use crate::completion::Outcome;
use crate::task::Source;

/// Declares an enum, whose codes are the positions of its variants.
macro_rules! codes {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            const NAMES: &[&str] = &[$(stringify!($variant)),*];

            #[inline(always)]
            pub fn decode(code: u32) -> Option<Self> {
                [$(Self::$variant),*].get(code as usize).copied()
            }
        }
    };
}

codes! {
    /// What JavaScript asks for. Integer operands are in parentheses, and numbers in brackets. The order
    /// matters to the methods below.
    ///
    /// A `key` is its length, or -1 for none, and the text is its last part. A `rate` is how many windows
    /// it has, and then for each its limit, its interval, 1 if it counts cost, and its burst or 0.
    Op {
        /// (source) [arrival]: a task with plain options arrives. Only a map's item or probe has an
        /// arrival: that of an earlier probe, or 0. After a probe, the first number is its arrival.
        Submit,
        /// (source, key) [arrival, priority, weight, timeout, max wait, may retry, cost, has overrides]:
        /// the same with options. NaN is the pipe's timeout or max wait.
        SubmitWithOptions,
        /// (permit, outcome): a task has ended, and the next may start.
        Complete,
        /// The same for an item of a map whose probe is queued. If nothing else is, and an item could
        /// start, the answer is `Refill`. The map can then refill the slot with no trip through the queue.
        CompleteItem,
        /// The next task may start.
        Next,
        /// (ticket, outcome) [retries, delay, max delay]: an attempt has failed, and the task backs off.
        Retry,
        /// The function of the task whose answer had `Flag::Confirm` has returned.
        Confirm,
        /// [limit, disabled, max queue, timeout, max wait, adaptive min or 0, rate; and for each key:
        /// limit, max queue, fair, has overrides, rate]
        Configure,
        /// (1 for the other pipes of a shared limit too, key) [milliseconds]
        Pause,
        /// (the same)
        Resume,
        /// (ticket or -1, key) [charge, surcharge, estimate, cost, new cost, has overrides, grant time]: corrects a
        /// `Receipt`. The first number becomes its new surcharge.
        SetCost,
        /// [slots]
        SetActive,
        /// (1 to start, or 0 to queue): a push that ignores the limits.
        Force,
        /// (ticket): forgets a waiting task.
        Cancel,
        /// [milliseconds until `Verdict::Overdue`]
        ShutDown,
        CancelShutdownDeadline,
        /// (ticket): it has timed out, and keeps its slot.
        CountTimeout,
        /// (ticket) [milliseconds]: pauses the task's key, or the pipe if it has none.
        PauseFor,
        /// [limit, max queue, rate], each NaN if it is the pipe's: for the next op that has overrides.
        SetOverrides,
        /// (ticket) [retries]: the first number becomes 1 or 0.
        CanRetry,
        /// (ticket, the ticket to go before or -1)
        MoveBefore,
        /// (1 for the first part): the text is a full-length part of the next key.
        AppendKey,
        /// Notes the time. `FireDue` fires only what was due by then, so a round of it comes to an end.
        Wake,
        FireDue,
        /// (ticket): an exported timer has fired.
        Fire,
        /// (count): the first number becomes that `Count`.
        Read,
        /// (stamp): sets the time register. With 1, so does each later op that starts or queues a task.
        ReadClock,
        /// (_, key): the first two numbers become how many of its tasks run, and how many wait.
        ReadKey,
        /// Writes the state of a pipe without tickets to the numbers. The ticket of a `Saved` answer is how many.
        Save,
        /// (how many numbers): replaces the state with a saved one, or with a blank one for 0.
        Restore,
        /// Does nothing but check that the stack has room.
        CheckStack,
    }
}

impl Op {
    /// Whether it is refused while the stack is nearly full.
    #[inline(always)]
    pub fn checks_stack(self) -> bool {
        self <= Self::Next || self == Self::CheckStack
    }

    /// Whether it is refused on a deep stack if a task waits, because it would start that task.
    #[inline(always)]
    pub fn starts_next(self) -> bool {
        (Self::Complete..=Self::Next).contains(&self)
    }

    /// Whether its answer can have `Flag::More`. After the others, JavaScript is in the middle of a change.
    #[inline(always)]
    pub fn may_continue(self) -> bool {
        self <= Self::Force
    }
}

codes! {
    /// The low four bits of an answer. The starts come first, and then `Ready`, so that one comparison
    /// finds the answers which call a task.
    Verdict {
        /// Start the task, with the permit `Slot`.
        Start,
        StartUnmetered,
        /// Start the task, and keep it under its ticket, which is its permit.
        StartTracked,
        /// The map whose probe this is may pull an item.
        Ready,
        Queued,
        /// The task is turned away on arrival. The ticket is the `Reason`.
        Rejected,
        Expired,
        /// It was queued only to ask a shared limit.
        Refused,
        TimedOut,
        /// The deadline of a shutdown has come.
        Overdue,
        None,
        /// As `Ready`, but the probe stays queued. Submit an item with its arrival, or ask `Op::Next`.
        Refill,
        /// The pipe has just gone idle.
        Idle,
        Saved,
        /// Nothing was done, since a task would start too deep in the stack. Ask again after unwinding.
        TooDeep,
        /// Nothing was done. Test that the stack has as many bytes of room as the ticket says, and ask
        /// again with `Flag::StackTested`.
        TestStack,
    }
}

codes! {
    Reason {
        QueueFull,
        Closed,
        MayNotWait,
        TooHeavy,
        /// The limit that its cost is above is the first number.
        TooCostly,
        InvalidLimit,
    }
}

codes! {
    Count {
        Active,
        Running,
        Queued,
        Waiting,
        Backlog,
        Started,
        Retried,
        Finished,
        TimedOut,
        IsIdle,
        IsPaused,
        IsFifo,
        Revision,
        Limit,
        LastCharge,
        GrantTime,
    }
}

#[derive(Clone, Copy)]
pub enum Flag {
    /// Ask `Op::Next` after carrying out this answer.
    More = 1 << 4,
    /// Emit 'full'.
    Full = 1 << 5,
    /// Ask `Op::Confirm` when the task's function returns.
    Confirm = 1 << 6,
    /// The timers that JavaScript keeps for the pipe have changed.
    Timers = 1 << 7,
    /// This one goes with an op, and not with an answer.
    StackTested = 1 << 8,
}

pub const VERDICT_MASK: u32 = 15;
pub const TICKET_SHIFT: u32 = 8;
/// Bytes of stack to finish a change: the 40 kB that V8 needs to compile a function, and our own frames.
pub const STACK_TO_FINISH: u32 = 52 << 10;
/// The permits that are not tickets.
pub const SLOT_PERMIT: u32 = -1_i32 as u32;
pub const UNMETERED_PERMIT: u32 = -2_i32 as u32;
pub const SOURCES: [Source; 4] = [Source::Push, Source::Add, Source::MapItem, Source::MapProbe];
pub const OUTCOMES: [Outcome; 5] =
    [Outcome::Fulfilled, Outcome::Failed, Outcome::Overloaded, Outcome::TimedOut, Outcome::Late];

/// Every name and its value, by group.
pub fn constants() -> [(&'static str, Vec<(String, i32)>); 9] {
    fn in_order(names: impl IntoIterator<Item = impl ToString>) -> Vec<(String, i32)> {
        names.into_iter().map(|name| name.to_string()).zip(0..).collect()
    }
    let named = |pairs: &[(&str, u32)]| pairs.iter().map(|&(n, v)| (n.into(), v as i32)).collect();
    let flags = [
        ("More", Flag::More as u32),
        ("Full", Flag::Full as u32),
        ("Confirm", Flag::Confirm as u32),
        ("Timers", Flag::Timers as u32),
        ("StackTested", Flag::StackTested as u32),
    ];
    let layout = [
        ("VerdictMask", VERDICT_MASK),
        ("TicketShift", TICKET_SHIFT),
        ("StackToFinish", STACK_TO_FINISH),
        ("Integers", INTEGERS as u32),
        ("Numbers", NUMBERS as u32),
        ("Text", TEXT as u32),
    ];
    [
        ("Op", in_order(Op::NAMES)),
        ("Verdict", in_order(Verdict::NAMES)),
        ("Reason", in_order(Reason::NAMES)),
        ("Count", in_order(Count::NAMES)),
        ("Source", in_order(SOURCES.map(|source| format!("{source:?}")))),
        ("Outcome", in_order(OUTCOMES.map(|outcome| format!("{outcome:?}")))),
        ("Permit", named(&[("Slot", SLOT_PERMIT), ("Unmetered", UNMETERED_PERMIT)])),
        ("Flag", named(&flags)),
        ("Layout", named(&layout)),
    ]
}
