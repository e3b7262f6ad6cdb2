//! Every direct call into Node-API, and so all the `unsafe` in this crate.
//!
//! Invariants:
//! 1. A `napi_env` is used only on its own thread. `Env`, `Reference` and `WakeChannel` are not `Send`.
//! 2. An env's instance data is null or a `Store`. It lasts until the env is freed, after which nothing
//!    can call in, and no value leaves it before then.
//! 3. A `Reference` or `WakeChannel` is dropped before its env is freed: `Wakes` and `Pipes` own them all,
//!    and drop them in cleanup hooks.
//! 4. Other threads use a threadsafe function only under the lock in `WakeSender`, and the JavaScript
//!    thread empties that lock before Node frees the function. Node 20 and 22 do not wait for other
//!    threads when a worker ends (nodejs/node#55706).
//! 5. No panic unwinds into Node.
//! 6. The registers are in a `SharedArrayBuffer`, which cannot be detached, moved or shrunk. A strong
//!    reference that is never deleted keeps it for as long as the env.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use bagpipe_core::protocol::Registers;
use napi::bindgen_prelude::{FromNapiValue, Function, JsObjectValue, Object, Unknown};
use napi::{Env, Error, JsError, JsValue, Result, check_status, sys};
use parking_lot::Mutex;

/// What the addon keeps for one env: one value of each type.
type Store = RefCell<Vec<Rc<dyn Any>>>;

fn store_of(env: &Env) -> Result<&Store> {
    unsafe extern "C" fn release(_: sys::napi_env, store: *mut c_void, _: *mut c_void) {
        // SAFETY: this is the box leaked below, and Node finalizes it once.
        drop(unsafe { Box::from_raw(store.cast::<Store>()) });
    }
    let (env, mut data) = (env.raw(), ptr::null_mut());
    // SAFETY: invariants 1 and 2.
    unsafe {
        check_status!(sys::napi_get_instance_data(env, &mut data))?;
        if data.is_null() {
            data = Box::into_raw(Box::<Store>::default()).cast();
            check_status!(sys::napi_set_instance_data(env, data, Some(release), ptr::null_mut()))?;
        }
        Ok(&*data.cast::<Store>())
    }
}

pub fn store<T: Any>(env: &Env, value: Rc<T>) -> Result<()> {
    store_of(env).map(|store| store.borrow_mut().push(value))
}

pub fn find<T: Any>(env: &Env) -> Result<Rc<T>> {
    let values = store_of(env)?.borrow();
    let found = values.iter().find_map(|value| Rc::clone(value).downcast().ok());
    found.ok_or_else(|| Error::from_reason("The addon has not finished loading"))
}

/// A function whose operands and answer lie in shared memory. Node-API converts no value for it, so it
/// is several times cheaper to call than a `#[napi]` method. `None` becomes a `TypeError`.
pub trait RegisterCall: Any {
    fn call(&self, registers: &Registers) -> Option<()>;
}

struct Callee<T> {
    state: Rc<T>,
    registers: *const Registers,
}

/// The first environment to load the addon, which is nearly always the busy one, and its `Callee`. Asking
/// Node-API for that takes a tenth of a call.
static FIRST_ENV: AtomicPtr<sys::napi_env__> = AtomicPtr::new(ptr::null_mut());
static FIRST_CALLEE: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

impl<T> Drop for Callee<T> {
    fn drop(&mut self) {
        if FIRST_CALLEE.load(Relaxed) == ptr::from_mut(self).cast() {
            FIRST_ENV.store(ptr::null_mut(), Relaxed);
        }
    }
}

/// The registers of the function that `export_register_call` has exported.
pub fn registers<T: RegisterCall>(env: &Env) -> Result<&Registers> {
    // SAFETY: invariant 6.
    find::<Callee<T>>(env).map(|callee| unsafe { &*callee.registers })
}

/// Exports the function as `call`, and the `SharedArrayBuffer` of its registers as `memory`.
pub fn export_register_call<T: RegisterCall>(
    env: &Env,
    exports: &mut Object,
    state: Rc<T>,
) -> Result<()> {
    let (memory, registers) = allocate_registers(env)?;
    let callee = Rc::new(Callee { state, registers });
    let data = Rc::as_ptr(&callee).cast_mut().cast();
    store(env, callee)?;
    if FIRST_CALLEE.compare_exchange(ptr::null_mut(), data, Relaxed, Relaxed).is_ok() {
        FIRST_ENV.store(env.raw(), Relaxed);
    }
    exports.set_named_property("memory", memory)?;
    let (env, name, mut function) = (env.raw(), c"call".as_ptr(), ptr::null_mut());
    // SAFETY: invariant 1. `enter` needs `data` for as long as it can be called: invariant 2.
    unsafe {
        check_status!(sys::napi_create_function(
            env,
            name,
            4,
            Some(enter::<T>),
            data,
            &mut function
        ))?;
        check_status!(sys::napi_set_named_property(env, exports.raw(), name, function))
    }
}

/// Node-API has no call that makes a `SharedArrayBuffer` before Node 24, so this uses the globals, and
/// checks what they give.
fn allocate_registers(env: &Env) -> Result<(Unknown<'_>, *const Registers)> {
    let global = env.get_global()?;
    let buffer: Function<u32, Unknown> = global.get_named_property("SharedArrayBuffer")?;
    let bytes: Function<Unknown, Unknown> = global.get_named_property("Uint8Array")?;
    let memory = buffer.new_instance(size_of::<Registers>() as u32)?;
    let view = bytes.new_instance(memory)?.raw();
    let (env, mut kind, mut length, mut data) = (env.raw(), 0, 0, ptr::null_mut());
    // SAFETY: invariant 1. Every value belongs to the current call.
    unsafe {
        // This fails for shared memory. Any other buffer is left empty, and is refused below.
        sys::napi_detach_arraybuffer(env, memory.raw());
        let (buffer, offset) = (&mut ptr::null_mut(), &mut 0);
        check_status!(sys::napi_get_typedarray_info(
            env,
            view,
            &mut kind,
            &mut length,
            &mut data,
            buffer,
            offset
        ))?;
        check_status!(sys::napi_create_reference(env, view, 1, &mut ptr::null_mut()))?;
    }
    let registers = data.cast::<Registers>().cast_const();
    if length < size_of::<Registers>() || !registers.is_aligned() {
        return Err(Error::from_reason("The global SharedArrayBuffer has been replaced"));
    }
    Ok((memory, registers))
}

unsafe extern "C" fn enter<T: RegisterCall>(
    env: sys::napi_env,
    info: sys::napi_callback_info,
) -> sys::napi_value {
    let mut data = FIRST_CALLEE.load(Relaxed);
    // SAFETY: Node passes a live env and call, with the `data` from `export_register_call`, which runs
    // once for each env. `FIRST_ENV` is set and cleared on that env's own thread, before it is freed. The
    // registers are atomics, for which any bits are valid. Invariants 2 and 6.
    let (state, registers) = unsafe {
        let (no_count, no_values) = (ptr::null_mut(), ptr::null_mut());
        if env != FIRST_ENV.load(Relaxed) {
            sys::napi_get_cb_info(env, info, no_count, no_values, no_values, &mut data);
        }
        let callee = &*data.cast::<Callee<T>>();
        (&callee.state, &*callee.registers)
    };
    match without_unwinding(|| Ok(state.call(registers))) {
        Ok(Some(())) => {}
        Ok(None) => _ = Env::from_raw(env).throw_type_error("An operand is wrong or stale", None),
        // SAFETY: the env is live.
        Err(error) => unsafe { JsError::from(error).throw_into(env) },
    }
    ptr::null_mut()
}

/// Invariant 5.
#[inline(always)]
fn without_unwinding<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(Error::from_reason("The native code of bagpipe-rs panicked")))
}

/// Points at a JavaScript object, and keeps it from being collected only while it is strong.
pub struct Reference {
    env: Env,
    raw: sys::napi_ref,
}

impl Reference {
    pub fn weak(env: &Env, object: &Object) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: invariant 1.
        check_status!(unsafe { sys::napi_create_reference(env.raw(), object.raw(), 0, &mut raw) })?;
        Ok(Self { env: *env, raw })
    }

    /// Calls must alternate, beginning with `true`.
    pub fn set_strong(&self, strong: bool) {
        let change = if strong { sys::napi_reference_ref } else { sys::napi_reference_unref };
        // SAFETY: invariants 1 and 3. It fails only for an object that has been collected.
        unsafe { change(self.env.raw(), self.raw, ptr::null_mut()) };
    }

    /// The object, unless it has been collected.
    pub fn get<'env>(&self, env: &'env Env) -> Option<Object<'env>> {
        let mut value = ptr::null_mut();
        // SAFETY: invariants 1 and 3. The value lives as long as the current call.
        unsafe {
            sys::napi_get_reference_value(self.env.raw(), self.raw, &mut value);
            (!value.is_null()).then(|| Object::from_napi_value(env.raw(), value).ok())?
        }
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        // SAFETY: invariants 1 and 3.
        unsafe { sys::napi_delete_reference(self.env.raw(), self.raw) };
    }
}

/// Gets the messages of a `WakeChannel`, on the JavaScript thread. It is looked up with `find`.
pub trait WakeReceiver: Any {
    fn receive(&self, env: &Env, lane: usize, id: usize) -> Result<()>;
}

/// Carries integers from other threads to the JavaScript thread. It holds no JavaScript function.
///
/// Node drains a threadsafe function for up to a thousand calls before the event loop goes on. So
/// there are two lanes, and while one is drained, messages go to the other.
pub struct WakeChannel {
    env: Env,
    functions: [sys::napi_threadsafe_function; 2],
    sender: WakeSender,
}

/// The side of a `WakeChannel` that any thread may use. It does nothing once the channel is gone.
#[derive(Clone)]
pub struct WakeSender(Arc<Mutex<Option<SendFunction>>>);

struct SendFunction(sys::napi_threadsafe_function);

// SAFETY: a threadsafe function is made to be called from other threads; invariant 4.
unsafe impl Send for SendFunction {}

impl WakeChannel {
    /// It starts out not holding the event loop open. `resource` is what `async_hooks` will see.
    pub fn new<R: WakeReceiver>(env: &Env, resource: &Object) -> Result<Self> {
        let name = env.create_string("Bagpipe")?;
        let mut functions = [ptr::null_mut(); 2];
        for (lane, function) in functions.iter_mut().enumerate() {
            let (no_function, unbounded, one_user) = (ptr::null_mut(), 0, 1);
            let (no_data, no_finalizer) = (ptr::null_mut(), None);
            // SAFETY: invariant 1. Without a function, Node-API needs only `receive`.
            unsafe {
                check_status!(sys::napi_create_threadsafe_function(
                    env.raw(),
                    no_function,
                    resource.raw(),
                    name.raw(),
                    unbounded,
                    one_user,
                    no_data,
                    no_finalizer,
                    ptr::without_provenance_mut(lane),
                    Some(receive::<R>),
                    function,
                ))?;
                check_status!(sys::napi_unref_threadsafe_function(env.raw(), *function))?;
            }
        }
        let sender = WakeSender(Arc::new(Mutex::new(Some(SendFunction(functions[0])))));
        Ok(Self { env: *env, functions, sender })
    }

    pub fn sender(&self) -> WakeSender {
        self.sender.clone()
    }

    pub fn keep_event_loop_alive(&self, is_awaited: bool) {
        let change = if is_awaited {
            sys::napi_ref_threadsafe_function
        } else {
            sys::napi_unref_threadsafe_function
        };
        // SAFETY: invariants 1 and 3.
        unsafe { change(self.env.raw(), self.functions[0]) };
    }

    pub fn divert_from(&self, lane: usize) {
        *self.sender.0.lock() = Some(SendFunction(self.functions[usize::from(lane == 0)]));
    }
}

impl Drop for WakeChannel {
    fn drop(&mut self) {
        self.sender.0.lock().take();
        let mode = sys::ThreadsafeFunctionReleaseMode::abort;
        for function in self.functions {
            // SAFETY: invariants 1 and 3. No other thread can reach the function any more.
            unsafe { sys::napi_release_threadsafe_function(function, mode) };
        }
    }
}

impl WakeSender {
    pub fn send(&self, id: usize) {
        if let Some(function) = &*self.0.lock() {
            let mode = sys::ThreadsafeFunctionCallMode::nonblocking;
            let data = ptr::without_provenance_mut(id);
            // SAFETY: invariant 4. `data` is an integer, so nothing leaks if it is never delivered.
            unsafe { sys::napi_call_threadsafe_function(function.0, data, mode) };
        }
    }
}

unsafe extern "C" fn receive<R: WakeReceiver>(
    raw_env: sys::napi_env,
    _function: sys::napi_value,
    lane: *mut c_void,
    id: *mut c_void,
) {
    // Node passes no env for the calls that are left when the function is torn down.
    if raw_env.is_null() {
        return;
    }
    let env = Env::from_raw(raw_env);
    _ = without_unwinding(|| find::<R>(&env)?.receive(&env, lane.addr(), id.addr()));
}

/// Calls `object[name]()`. What it throws is an uncaught exception, as it would be from a timer.
pub fn call_from_event_loop(env: &Env, object: &Object, name: &CStr) -> Result<()> {
    let (env, object) = (env.raw(), object.raw());
    let (mut method, mut has_thrown, mut thrown) = (ptr::null_mut(), false, ptr::null_mut());
    // SAFETY: invariant 1. Every value belongs to the current call.
    unsafe {
        let found = sys::napi_get_named_property(env, object, name.as_ptr(), &mut method);
        if found == sys::Status::napi_ok {
            sys::napi_call_function(env, object, method, 0, ptr::null(), ptr::null_mut());
        }
        check_status!(sys::napi_is_exception_pending(env, &mut has_thrown))?;
        if has_thrown {
            check_status!(sys::napi_get_and_clear_last_exception(env, &mut thrown))?;
            check_status!(sys::napi_fatal_exception(env, thrown))?;
        }
    }
    Ok(())
}
