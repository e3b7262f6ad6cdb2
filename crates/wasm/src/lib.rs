//! The scheduler for where the addon cannot be loaded. Each export is what `src/node/pipe.rs` has under the same
//! name, and `lib/backend/wasm.js` is its other half.
//!
//! A list is returned as its length, or -1 for none, and then lies at `list_address`.
#![cfg(target_arch = "wasm32")]

mod clock;
mod host;

use std::cell::RefCell;

use bagpipe_core::protocol::{Driver, Pipes, Registers, constants};
use bagpipe_core::{Span, Ticket, Time};
use host::{Host, Stack};

static REGISTERS: Registers = Registers::blank();

thread_local! {
    static PIPES: RefCell<Pipes<Host>> = const { RefCell::new(Pipes::EMPTY) };
    static LIST: RefCell<Vec<f64>> = const { RefCell::new(Vec::new()) };
}

/// Exports each function under its own name, which nothing else in the module has.
macro_rules! export {
    ($($(#[$doc:meta])* fn $name:ident($($parameter:ident: $kind:ty),*) $(-> $result:ty)? $body:block)*) => {
        $($(#[$doc])* #[unsafe(no_mangle)] pub extern "C" fn $name($($parameter: $kind),*) $(-> $result)? $body)*
    };
}

fn with<T>(id: u32, operation: impl FnOnce(&mut Driver<Host>) -> T) -> Option<T> {
    PIPES.with_borrow_mut(|pipes| pipes.drivers.get_mut(id as usize).map(operation))
}

fn list(items: Option<impl IntoIterator<Item = impl Into<f64>>>) -> i32 {
    let Some(items) = items else { return -1 };
    LIST.set(items.into_iter().map(Into::into).collect());
    LIST.with_borrow(Vec::len) as i32
}

fn tickets(tickets: Option<Vec<Ticket>>) -> i32 {
    list(tickets.map(|tickets| tickets.into_iter().map(|ticket| ticket.0)))
}

export! {
    fn registers_address() -> *const Registers {
        &REGISTERS
    }

    fn list_address() -> *const f64 {
        LIST.with_borrow(Vec::as_ptr)
    }

    /// Lines of a group, a name and a value.
    fn constants_text() -> i32 {
        let lines = constants().map(|(group, members)| {
            members.into_iter().map(move |(name, value)| format!("{group} {name} {value}"))
        });
        list(Some(lines.into_iter().flatten().collect::<Vec<_>>().join("\n").into_bytes()))
    }

    /// False if an operand is wrong or stale.
    #[inline(never)]
    fn call(has_room: bool, is_nested: bool) -> bool {
        let answer = PIPES.with_borrow_mut(|pipes| pipes.call(&REGISTERS, &Stack { has_room, is_nested }));
        answer.map(|answer| REGISTERS.set_answer(answer.0)).is_some()
    }

    /// The same after a probe. It has no frame of its own, so nothing is left behind if that throws.
    fn call_if_room(more_frames: u32, is_nested: bool) -> bool {
        host::probe(more_frames);
        call(true, is_nested)
    }

    fn expire_coarse_time() {
        clock::expire();
    }

    fn create_pipe(seed: f64) -> u32 {
        PIPES.with_borrow_mut(|pipes| {
            let host = Host::new(pipes.drivers.vacant_key() as u32);
            pipes.drivers.insert(Driver::new(host, seed.to_bits())) as u32
        })
    }

    fn remove_pipe(id: u32) {
        PIPES.with_borrow_mut(|pipes| pipes.remove(id));
    }

    fn queued_tickets(id: u32, start: u32, end: u32) -> i32 {
        tickets(with(id, |driver| driver.scheduler().queued_tickets(start as usize..end as usize)))
    }

    fn waiting_tickets(id: u32) -> i32 {
        tickets(with(id, |driver| driver.scheduler().waiting_tickets()))
    }

    fn key_of(id: u32, ticket: u32) -> i32 {
        list(with(id, |driver| driver.key_of(Ticket(ticket))).flatten())
    }

    fn compact(id: u32) -> i32 {
        tickets(with(id, Driver::compact).flatten())
    }

    fn use_host_timers(id: u32, is_host: bool) {
        with(id, |driver| driver.use_host_timers(is_host));
    }

    fn take_timer_changes(id: u32) -> i32 {
        list(with(id, Driver::take_timer_changes))
    }

    fn freeze_clock(id: u32, is_frozen: bool) {
        with(id, |driver| driver.clock.freeze(is_frozen));
    }

    fn advance_clock(id: u32, millis: f64, at_least: f64) {
        with(id, |driver| driver.clock.advance(Span::from_millis(millis), Time::from_millis(at_least)));
    }

    fn count_stuck() -> i32 {
        let stuck = PIPES.with_borrow(Pipes::stuck);
        list(Some([stuck.waiting, stuck.running]))
    }
}
