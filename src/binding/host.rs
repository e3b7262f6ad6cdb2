//! What the addon keeps for one JavaScript thread, and how other threads wake objects on it.
//!
//! An object that is woken from outside has an `Anchor`. While the anchor is held, the object
//! cannot be collected and the event loop stays alive; otherwise it costs neither.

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

use super::pipes::Pipes;
use super::sys::{self, Doorbell, Pointer, Ringer};

pub struct Host {
    pub pipes: Pipes,
    /// Emptied when the env ends, as is `doorbell`, so an anchor may outlive its entry.
    targets: RefCell<Slab<Target>>,
    doorbell: RefCell<Option<Doorbell>>,
    ringer: Ringer,
    held_anchors: Cell<usize>,
}

struct Target {
    object: Pointer,
    signal: OnceCell<Arc<Signal>>,
}

/// Rings the doorbell once for any number of wakes between two visits to JavaScript.
struct Signal {
    id: usize,
    ringer: Ringer,
    is_pending: AtomicBool,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_pending.swap(true, Ordering::AcqRel) {
            self.ringer.ring(self.id);
        }
    }
}

impl Host {
    pub fn install(env: &Env) -> Result<()> {
        let doorbell = Doorbell::new(env, &async_resource(env)?)?;
        let host = Rc::new(Self {
            pipes: Pipes::default(),
            targets: RefCell::default(),
            ringer: doorbell.ringer(),
            doorbell: RefCell::new(Some(doorbell)),
            held_anchors: Cell::new(0),
        });
        // Hooks run last first, so this one lets go of the doorbell before Node's own frees it.
        env.add_env_cleanup_hook(Rc::clone(&host), |host| {
            host.pipes.remove_all();
            host.targets.take();
            host.doorbell.take();
        })?;
        sys::install_host(env, host)
    }

    /// Calls `wake()` on the object with this id. A stale id wakes nothing, or wakes needlessly.
    pub fn wake(&self, env: &Env, answered_function: usize, id: usize) -> Result<()> {
        if let Some(doorbell) = &*self.doorbell.borrow() {
            doorbell.divert_from(answered_function);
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
    Ok(sys::host_of(&env)?.held_anchors.get() > 0)
}

/// What an anchor keeps alive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grip {
    Nothing,
    /// A wake may come, but is not worth waiting for.
    Object,
    /// The object, and the event loop too.
    Process,
}

/// Ties native state to the JavaScript object whose `wake()` method is called on its behalf.
pub struct Anchor {
    host: Rc<Host>,
    id: usize,
    grip: Grip,
}

impl Anchor {
    pub fn new(env: &Env, object: &Object) -> Result<Self> {
        let host = sys::host_of(env)?;
        let target = Target { object: Pointer::weak(env, object)?, signal: OnceCell::new() };
        let id = host.targets.borrow_mut().insert(target);
        Ok(Self { host, id, grip: Grip::Nothing })
    }

    /// A waker for any thread. It is harmless once the anchor, or its thread, is gone.
    pub fn waker(&self) -> Waker {
        let targets = self.host.targets.borrow();
        let Some(target) = targets.get(self.id) else {
            return Waker::noop().clone();
        };
        let signal = target.signal.get_or_init(|| {
            let ringer = self.host.ringer.clone();
            Arc::new(Signal { id: self.id, ringer, is_pending: AtomicBool::new(false) })
        });
        Arc::clone(signal).into()
    }

    /// Hold the anchor exactly while a wake is sure to come.
    #[inline(always)]
    pub fn hold(&mut self, hold: bool) {
        self.set_grip(if hold { Grip::Process } else { Grip::Nothing });
    }

    #[inline(always)]
    pub fn set_grip(&mut self, grip: Grip) {
        if grip != self.grip {
            self.change_grip(grip);
        }
    }

    fn change_grip(&mut self, grip: Grip) {
        let (host, old) = (&self.host, mem::replace(&mut self.grip, grip));
        if (old == Grip::Nothing || grip == Grip::Nothing)
            && let Some(target) = host.targets.borrow().get(self.id)
        {
            target.object.set_strong(grip != Grip::Nothing);
        }
        let before = host.held_anchors.get();
        let after = before + usize::from(grip == Grip::Process) - usize::from(old == Grip::Process);
        host.held_anchors.set(after);
        if (before == 0) != (after == 0)
            && let Some(doorbell) = &*host.doorbell.borrow()
        {
            doorbell.hold_event_loop(after > 0);
        }
    }
}

impl Drop for Anchor {
    fn drop(&mut self) {
        self.hold(false);
        self.host.targets.borrow_mut().try_remove(self.id);
    }
}
