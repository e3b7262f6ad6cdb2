//! How other threads wake an object on a JavaScript thread.
//!
//! The object's native half has a `WakeHandle`. That keeps the object and the event loop alive while a
//! wake is sure to come, and otherwise holds neither.

use std::cell::{Cell, OnceCell, RefCell};
use std::mem;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};

use napi::bindgen_prelude::{Function, JsObjectValue, Object};
use napi::{Env, Result};
use napi_derive::napi;
use slab::Slab;

use super::sys::{self, Reference, WakeChannel, WakeSender};

/// The objects of one JavaScript thread that can be woken.
pub struct Wakes {
    /// Emptied when the env ends, as is `channel`, so a handle may outlive its entry.
    targets: RefCell<Slab<Target>>,
    channel: RefCell<Option<WakeChannel>>,
    sender: WakeSender,
    /// How many handles keep the process alive.
    awaited: Cell<usize>,
}

struct Target {
    object: Reference,
    signal: OnceCell<Arc<Signal>>,
}

/// Sends one message for any number of wakes between two calls into JavaScript.
struct Signal {
    id: usize,
    sender: WakeSender,
    is_pending: AtomicBool,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_pending.swap(true, Ordering::AcqRel) {
            self.sender.send(self.id);
        }
    }
}

impl Wakes {
    pub fn install(env: &Env) -> Result<()> {
        let channel = WakeChannel::new::<Self>(env, &async_resource(env)?)?;
        let wakes = Rc::new(Self {
            targets: RefCell::default(),
            sender: channel.sender(),
            channel: RefCell::new(Some(channel)),
            awaited: Cell::new(0),
        });
        // Hooks run last first, so this one drops the channel before Node's own hook frees it.
        env.add_env_cleanup_hook(Rc::clone(&wakes), |wakes| {
            wakes.targets.take();
            wakes.channel.take();
        })?;
        sys::store(env, wakes)
    }
}

impl sys::WakeReceiver for Wakes {
    /// Calls `wake()` on the object with this id. A stale id wakes nothing, or wakes needlessly.
    fn receive(&self, env: &Env, lane: usize, id: usize) -> Result<()> {
        if let Some(channel) = &*self.channel.borrow() {
            channel.divert_from(lane);
        }
        let object = self.targets.borrow().get(id).and_then(|target| {
            target.signal.get()?.is_pending.swap(false, Ordering::AcqRel);
            target.object.get(env)
        });
        object.map_or(Ok(()), |object| sys::call_from_event_loop(env, &object, c"wake"))
    }
}

/// Jest's `--detectOpenHandles` asks a resource `hasRef()`, and reports any that cannot answer.
fn async_resource(env: &Env) -> Result<Object<'_>> {
    let mut resource = Object::new(env)?;
    let has_ref: Function<(), bool> = env.create_function("hasRef", has_ref_c_callback)?;
    resource.set_named_property("hasRef", has_ref)?;
    Ok(resource)
}

#[napi(no_export)]
fn has_ref(env: Env) -> Result<bool> {
    Ok(sys::find::<Wakes>(&env)?.awaited.get() > 0)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeepAlive {
    Nothing,
    /// A wake may come, but is not worth waiting for.
    Object,
    /// The object, and the event loop too.
    Process,
}

/// Ties native state to the JavaScript object whose `wake()` method is called on its behalf.
pub struct WakeHandle {
    wakes: Rc<Wakes>,
    id: usize,
    keep_alive: KeepAlive,
}

impl WakeHandle {
    pub fn new(env: &Env, object: &Object) -> Result<Self> {
        let wakes = sys::find::<Wakes>(env)?;
        let target = Target { object: Reference::weak(env, object)?, signal: OnceCell::new() };
        let id = wakes.targets.borrow_mut().insert(target);
        Ok(Self { wakes, id, keep_alive: KeepAlive::Nothing })
    }

    /// A waker for any thread. It is harmless once the handle, or its thread, is gone.
    pub fn waker(&self) -> Waker {
        let targets = self.wakes.targets.borrow();
        let Some(target) = targets.get(self.id) else {
            return Waker::noop().clone();
        };
        let signal = target.signal.get_or_init(|| {
            let sender = self.wakes.sender.clone();
            Arc::new(Signal { id: self.id, sender, is_pending: AtomicBool::new(false) })
        });
        Arc::clone(signal).into()
    }

    /// Keep it alive exactly while a wake is sure to come.
    pub fn keep_process_alive(&mut self, is_awaited: bool) {
        self.set_keep_alive(if is_awaited { KeepAlive::Process } else { KeepAlive::Nothing });
    }

    pub fn set_keep_alive(&mut self, keep_alive: KeepAlive) {
        if keep_alive != self.keep_alive {
            self.change_keep_alive(keep_alive);
        }
    }

    fn change_keep_alive(&mut self, new: KeepAlive) {
        let (wakes, old) = (&self.wakes, mem::replace(&mut self.keep_alive, new));
        if (old == KeepAlive::Nothing || new == KeepAlive::Nothing)
            && let Some(target) = wakes.targets.borrow().get(self.id)
        {
            target.object.set_strong(new != KeepAlive::Nothing);
        }
        let [old, new] = [old, new].map(|state| usize::from(state == KeepAlive::Process));
        let before = wakes.awaited.replace(wakes.awaited.get() + new - old);
        if (before == 0) != (wakes.awaited.get() == 0)
            && let Some(channel) = &*wakes.channel.borrow()
        {
            channel.keep_event_loop_alive(before == 0);
        }
    }
}

impl Drop for WakeHandle {
    fn drop(&mut self) {
        self.set_keep_alive(KeepAlive::Nothing);
        self.wakes.targets.borrow_mut().try_remove(self.id);
    }
}
