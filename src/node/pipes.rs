//! Keeps the pipes of one JavaScript thread for as long as its env.

use std::cell::{Cell, RefCell};
use std::hint::black_box;
use std::rc::Rc;

use bagpipe_core::protocol::{self, Registers};
use napi::bindgen_prelude::Object;
use napi::{Env, Error, Result, Status};
use napi_derive::napi;

use super::host::Host;
use super::sys::{self, Reference};

/// The stack counts as deep this far below the shallowest call. `lib/core/stack.js` has the same number.
const SHALLOW_BYTES: usize = 96 << 10;

pub struct Pipes {
    pub table: RefCell<protocol::Pipes<Host>>,
    /// The highest address that a call has had on the stack, which grows downward wherever Node runs.
    stack_top: Cell<usize>,
    /// How many pipes there may be before the next search for those that have been collected.
    sweep_at: Cell<usize>,
}

impl Pipes {
    pub fn install(env: &Env, exports: &mut Object) -> Result<()> {
        let table = RefCell::new(protocol::Pipes::new(fastrand::u64(..)));
        let pipes = Rc::new(Self { table, stack_top: Cell::new(0), sweep_at: Cell::new(0) });
        env.add_env_cleanup_hook(Rc::clone(&pipes), |pipes| {
            pipes.table.borrow_mut().drivers.clear()
        })?;
        sys::store(env, Rc::clone(&pipes))?;
        sys::export_register_call(env, exports, pipes)
    }

    pub(super) fn open(&self, env: &Env, host: Host) -> Result<u32> {
        self.sweep(env);
        let is_shared = matches!(host, Host::Shared(_));
        let id = self.table.borrow_mut().open(sys::registers::<Self>(env)?, host, is_shared);
        id.ok_or_else(|| Error::new(Status::InvalidArg, "The settings are wrong"))
    }

    /// Drops the state of the pipes that have been collected, each time that their number has doubled. A
    /// finalizer would wait for the event loop, and a busy program can make a million pipes before that.
    fn sweep(&self, env: &Env) {
        let table = &mut *self.table.borrow_mut();
        if table.drivers.len() >= self.sweep_at.get() {
            let is_gone =
                |host: &Host| matches!(host, Host::Local(owner) if owner.get(env).is_none());
            let gone: Vec<_> = table
                .drivers
                .iter()
                .filter(|(_, each)| is_gone(&each.host))
                .map(|(id, _)| id)
                .collect();
            gone.into_iter().for_each(|id| drop(table.remove(id as u32)));
            self.sweep_at.set(2 * table.drivers.len() + table.drivers.capacity() / 8);
        }
    }
}

impl sys::RegisterCall for Pipes {
    #[inline(always)]
    fn call(&self, registers: &Registers) -> Option<()> {
        let local = 0_u8;
        let address = std::ptr::from_ref(black_box(&local)).addr();
        self.stack_top.set(self.stack_top.get().max(address));
        self.table.borrow_mut().call(registers, self.stack_top.get() - address > SHALLOW_BYTES)
    }
}

/// Makes the state of a pipe whose settings are in the registers, and returns its id. The state lasts until it
/// is dropped by an op, or `owner` has been collected.
#[napi(catch_unwind)]
pub fn open(env: &Env, owner: Object) -> Result<u32> {
    sys::find::<Pipes>(env)?.open(env, Host::Local(Reference::weak(env, &owner)?))
}
