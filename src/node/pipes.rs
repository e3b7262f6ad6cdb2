//! Keeps the pipes of one JavaScript thread for as long as its env.

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;

use bagpipe_core::protocol::{self, Answer, Registers};
use napi::bindgen_prelude::Object;
use napi::{Env, Result};

use super::host::Host;
use super::stack::Stack;
use super::sys;

pub struct Pipes {
    pub table: RefCell<protocol::Pipes<Host>>,
    stack: Stack,
}

impl Pipes {
    pub fn install(env: &Env, exports: &mut Object) -> Result<()> {
        let pipes =
            Rc::new(Self { table: RefCell::new(protocol::Pipes::EMPTY), stack: Stack::new() });
        env.add_env_cleanup_hook(Rc::clone(&pipes), |pipes| {
            let drivers = mem::take(&mut pipes.table.borrow_mut().drivers);
            drop(drivers);
        })?;
        sys::store(env, Rc::clone(&pipes))?;
        sys::export_register_call(env, exports, pipes)
    }
}

impl sys::RegisterCall for Pipes {
    #[inline(always)]
    fn call(&self, registers: &Registers) -> Option<Answer> {
        self.table.borrow_mut().call(registers, &self.stack.here())
    }
}
