//! Every direct call into Node-API, and so all the `unsafe` in this crate.
//!
//! Invariants:
//! 1. A `napi_env` is used only on its own thread. `Env`, `Pointer` and `Doorbell` are not `Send`.
//! 2. An env's instance data is an `Rc<Host>` from the module's registration until the env is freed,
//!    after which nothing can call in.
//! 3. A `Pointer` or `Doorbell` is dropped before its env is freed: the host owns them all, and lets
//!    go of them in a cleanup hook.
//! 4. Other threads use a threadsafe function only under the lock in `Ringer`, and the JavaScript
//!    thread empties that lock before Node frees the function. Node 20 and 22 do not wait for other
//!    threads when a worker ends (nodejs/node#55706).
//! 5. No panic unwinds into Node.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;

use napi::bindgen_prelude::{FromNapiValue, Object};
use napi::{Env, Error, JsError, JsValue, Result, check_status, sys};
use parking_lot::Mutex;

use super::host::Host;

/// Makes `host` the one that `host_of` finds for this env.
pub fn install_host(env: &Env, host: Rc<Host>) -> Result<()> {
    unsafe extern "C" fn release(_: sys::napi_env, host: *mut c_void, _: *mut c_void) {
        // SAFETY: this is the pointer leaked below, and Node finalizes it once.
        drop(unsafe { Rc::from_raw(host.cast::<Host>()) });
    }
    let host = Rc::into_raw(host).cast_mut().cast();
    // SAFETY: invariant 1.
    check_status!(unsafe {
        sys::napi_set_instance_data(env.raw(), host, Some(release), ptr::null_mut())
    })
}

pub fn host_of(env: &Env) -> Result<Rc<Host>> {
    let mut data = ptr::null_mut();
    // SAFETY: invariant 1.
    check_status!(unsafe { sys::napi_get_instance_data(env.raw(), &mut data) })?;
    if data.is_null() {
        return Err(Error::from_reason("The addon has not finished loading"));
    }
    let host = data.cast::<Host>().cast_const();
    // SAFETY: invariant 2. The count is raised for the `Rc` that is returned.
    Ok(unsafe {
        Rc::increment_strong_count(host);
        Rc::from_raw(host)
    })
}

/// A function from two integers to one, which is several times cheaper to call than a `#[napi]`
/// method. `None` means that the operands were not valid, and becomes a `TypeError`.
pub trait HotCall {
    const NAME: &CStr;
    /// The answer that is given as `undefined`, which costs nothing to make.
    const USUAL: Option<u64> = None;
    fn call(host: &Host, first: u32, second: u32) -> Option<u64>;
}

/// Adds `C` to `object`, as a method that ignores `this`. A missing second operand is 0.
pub fn define_hot_call<C: HotCall>(env: &Env, object: &Object) -> Result<()> {
    let (name, host) = (C::NAME.as_ptr(), Rc::as_ptr(&host_of(env)?));
    let length = C::NAME.count_bytes() as isize;
    let (env, mut function) = (env.raw(), ptr::null_mut());
    // SAFETY: invariant 1. `enter` needs `host` for as long as it can be called: invariant 2.
    unsafe {
        let (callback, data) = (Some(enter::<C> as _), host.cast_mut().cast());
        check_status!(sys::napi_create_function(env, name, length, callback, data, &mut function))?;
        check_status!(sys::napi_set_named_property(env, object.raw(), name, function))
    }
}

unsafe extern "C" fn enter<C: HotCall>(
    env: sys::napi_env,
    info: sys::napi_callback_info,
) -> sys::napi_value {
    let (mut count, mut values, mut host) = (2, [ptr::null_mut(); 2], ptr::null_mut());
    let (mut first, mut second, mut answer) = (0, 0, ptr::null_mut());
    // SAFETY: Node passes a live env and call. `values` has room for `count` values.
    let are_integers = unsafe {
        let (values_out, no_this) = (values.as_mut_ptr(), ptr::null_mut());
        let ok = sys::Status::napi_ok;
        sys::napi_get_cb_info(env, info, &mut count, values_out, no_this, &mut host) == ok
            && sys::napi_get_value_uint32(env, values[0], &mut first) == ok
            && (count < 2 || sys::napi_get_value_uint32(env, values[1], &mut second) == ok)
    };
    let outcome = if are_integers {
        // SAFETY: the pointer was given by `define_hot_call`; invariant 2.
        let host = unsafe { &*host.cast::<Host>() };
        without_unwinding(|| Ok(C::call(host, first, second)))
    } else {
        Ok(None)
    };
    match outcome {
        Ok(Some(value)) if Some(value) == C::USUAL => {}
        Ok(Some(value)) => {
            // SAFETY: the env is live. On failure `answer` stays null, which reads as `undefined`.
            unsafe {
                match i32::try_from(value) {
                    Ok(small) => sys::napi_create_int32(env, small, &mut answer),
                    Err(_) => sys::napi_create_double(env, value as f64, &mut answer),
                }
            };
        }
        Ok(None) => throw_bad_operands(env, C::NAME),
        // SAFETY: the env is live.
        Err(error) => unsafe { JsError::from(error).throw_into(env) },
    }
    answer
}

#[cold]
fn throw_bad_operands(env: sys::napi_env, name: &CStr) {
    let message = format!("{name:?} was given an operand that is not valid, or no longer is");
    _ = Env::from_raw(env).throw_type_error(&message, None);
}

/// Invariant 5.
#[inline(always)]
fn without_unwinding<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(Error::from_reason("The native code of bagpipe-rs panicked")))
}

/// Points at a JavaScript object, and keeps it from being collected only while it is strong.
pub struct Pointer {
    env: Env,
    raw: sys::napi_ref,
}

impl Pointer {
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

impl Drop for Pointer {
    fn drop(&mut self) {
        // SAFETY: invariants 1 and 3.
        unsafe { sys::napi_delete_reference(self.env.raw(), self.raw) };
    }
}

/// Lets other threads call `Host::wake` with an integer. It holds no JavaScript function.
///
/// Node drains a threadsafe function for up to a thousand calls before the event loop gets a turn. So
/// there are two, and while one is answered, rings go to the other.
pub struct Doorbell {
    env: Env,
    functions: [sys::napi_threadsafe_function; 2],
    ringer: Ringer,
}

/// The side of a `Doorbell` that any thread may use. It does nothing once the doorbell is gone.
#[derive(Clone)]
pub struct Ringer(Arc<Mutex<Option<SendFunction>>>);

struct SendFunction(sys::napi_threadsafe_function);

// SAFETY: a threadsafe function is made to be called from other threads; invariant 4.
unsafe impl Send for SendFunction {}

impl Doorbell {
    /// It starts out not holding the event loop open. `resource` is what `async_hooks` will see.
    pub fn new(env: &Env, resource: &Object) -> Result<Self> {
        let name = env.create_string("Bagpipe")?;
        let mut functions = [ptr::null_mut(); 2];
        for (index, function) in functions.iter_mut().enumerate() {
            let (no_function, unbounded, one_user) = (ptr::null_mut(), 0, 1);
            let (no_data, no_finalizer) = (ptr::null_mut(), None);
            // SAFETY: invariant 1. Without a function, Node-API needs only `answer_ring`.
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
                    ptr::without_provenance_mut(index),
                    Some(answer_ring),
                    function,
                ))?;
                check_status!(sys::napi_unref_threadsafe_function(env.raw(), *function))?;
            }
        }
        let ringer = Ringer(Arc::new(Mutex::new(Some(SendFunction(functions[0])))));
        Ok(Self { env: *env, functions, ringer })
    }

    pub fn ringer(&self) -> Ringer {
        self.ringer.clone()
    }

    pub fn hold_event_loop(&self, hold: bool) {
        let change = if hold {
            sys::napi_ref_threadsafe_function
        } else {
            sys::napi_unref_threadsafe_function
        };
        // SAFETY: invariants 1 and 3.
        unsafe { change(self.env.raw(), self.functions[0]) };
    }

    pub fn divert_from(&self, answered: usize) {
        *self.ringer.0.lock() = Some(SendFunction(self.functions[usize::from(answered == 0)]));
    }
}

impl Drop for Doorbell {
    fn drop(&mut self) {
        self.ringer.0.lock().take();
        let mode = sys::ThreadsafeFunctionReleaseMode::abort;
        for function in self.functions {
            // SAFETY: invariants 1 and 3. No other thread can reach the function any more.
            unsafe { sys::napi_release_threadsafe_function(function, mode) };
        }
    }
}

impl Ringer {
    pub fn ring(&self, id: usize) {
        if let Some(function) = &*self.0.lock() {
            let mode = sys::ThreadsafeFunctionCallMode::nonblocking;
            let data = ptr::without_provenance_mut(id);
            // SAFETY: invariant 4. `data` is an integer, so nothing leaks if it is never delivered.
            unsafe { sys::napi_call_threadsafe_function(function.0, data, mode) };
        }
    }
}

unsafe extern "C" fn answer_ring(
    raw_env: sys::napi_env,
    _function: sys::napi_value,
    index: *mut c_void,
    id: *mut c_void,
) {
    // Node passes no env for the calls that are left when the function is torn down.
    if raw_env.is_null() {
        return;
    }
    let env = Env::from_raw(raw_env);
    _ = without_unwinding(|| host_of(&env)?.wake(&env, index.addr(), id.addr()));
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
