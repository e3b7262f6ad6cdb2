//! Keeps the server up to date with one pipe's lease state: connects, syncs, renews, and tries again.
//!
//! One sync is in flight at a time, and carries all that has changed meanwhile. Whatever the session
//! waits for, it waits in `watching`, so that no wait can hide the end of a lease or of a timeout.

use std::future;
use std::mem;
use std::pin::pin;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant, SystemTime};

use bagpipe_core::sharing::{Request, micros};
use bagpipe_core::{Arrival, Span};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, sleep_until};

use super::connection::Status;
use super::failure::{self, Failure, Redirect};
use super::lease::LeaseState;
use super::node::MAX_ATTEMPT;
use super::route::Route;
use super::script::{Caller, Envelope, GRACE, Message, Reply};
use super::server::{Hint, Inbox, Server};
use crate::shared::share::Event;

/// Even a long lease is renewed this often, so that a server which has lost it relearns it within its grace.
const MAX_HOLDER_GAP: Duration = Duration::from_secs(1);
/// A pipe that only waits calls less often, in case a notice has been lost.
const MAX_WAITER_GAP: Duration = Duration::from_secs(4);
const FIRST_BACKOFF: Duration = Duration::from_millis(20);
const MAX_BACKOFF: Duration = Duration::from_millis(400);

/// What a pipe and its session share.
pub struct SharedState {
    pub server: Arc<Server>,
    pub name: String,
    pub lease: Span,
    pub connect_timeout: Span,
    pub state: Mutex<LeaseState>,
    /// Tells the session that the lease state has changed.
    pub changed: Notify,
    pub waker: Waker,
}

pub struct Session {
    shared: Arc<SharedState>,
    caller: Arc<Caller>,
    inbox: Inbox,
    envelope: Envelope,
    /// Since when somebody has waited for a server that is of no use.
    away_since: Option<Instant>,
    /// Why the server has been of no use since its last good reply.
    last_cause: Option<String>,
    /// When the last call that was answered was sent. Unlike an `Instant`, it counts a machine's sleep.
    renewed_at: SystemTime,
    backoff: Duration,
    next_sync: Option<Instant>,
}

impl Session {
    pub fn new(shared: Arc<SharedState>) -> Self {
        let (caller, inbox) = shared.server.enrol(&shared.name);
        let (envelope, away_since, last_cause, next_sync) = Default::default();
        Self {
            shared,
            caller: Arc::new(caller),
            inbox,
            envelope,
            away_since,
            last_cause,
            renewed_at: SystemTime::now(),
            backoff: FIRST_BACKOFF,
            next_sync,
        }
    }

    pub async fn run(mut self) {
        let mut hint = Hint::None;
        while self.until_needed().await {
            let (shared, caller) = (Arc::clone(&self.shared), Arc::clone(&self.caller));
            // Boxed, or each session would be as large as an attempt to connect.
            let route =
                self.watching(Box::pin(shared.server.route(&caller, mem::take(&mut hint)))).await;
            let outcome = match &route {
                Ok(route) => self.serve(route).await,
                Err(failure) => Err(failure.clone()),
            };
            self.note_end(outcome.as_ref().err());
            if let Err(Failure { cause, redirect, .. }) = outcome {
                hint = match (&route, redirect) {
                    (Ok(route), Some(Redirect::Ask(host, port))) => {
                        Hint::Importing(route.connection.node.announce(&host, port))
                    }
                    _ => Hint::Doubt,
                };
                self.last_cause = Some(cause);
                self.watching(sleep(self.backoff.mul_f64(0.5 + fastrand::f64() / 2.0))).await;
                self.backoff = (self.backoff * 2).min(MAX_BACKOFF);
            }
        }
    }

    fn note_end(&self, failure: Option<&Failure>) {
        let mut state = self.shared.state.lock();
        state.lose_connection();
        state.departure = None;
        match failure {
            Some(failure) if failure.is_incurable && state.is_awaited() => {
                state.fail(self.shared.server.describe(&failure.cause))
            }
            // A socket that was closed, or keys that have moved, are no answer until a second try has failed.
            Some(failure)
                if failure.is_timeout()
                    || (self.last_cause.is_some() && failure.redirect.is_none()) =>
            {
                state.denied = state.request.claim.asker
            }
            _ => {}
        }
        self.shared.waker.wake_by_ref();
    }

    /// False once the pipe is gone.
    async fn until_needed(&mut self) -> bool {
        loop {
            {
                let mut state = self.shared.state.lock();
                // A release that could not be sent is worth sending while the lease lasts.
                let has_record = state.lease_end.is_some_and(|end| Instant::now() < end);
                if state.needs_server() || has_record || state.departure.is_some() {
                    return true;
                } else if state.has_left {
                    return false;
                }
                (state.is_closing, state.lease_end) = (false, None);
                (self.away_since, self.envelope.last_expiry) = (None, 0.0);
            }
            self.shared.changed.notified().await;
        }
    }

    /// Returns without an error when the pipe lets go of the connection.
    async fn serve(&mut self, route: &Route) -> Result<(), Failure> {
        let (shared, mut status) = (Arc::clone(&self.shared), route.connection.status.subscribe());
        self.next_sync = Some(Instant::now());
        loop {
            let is_in_grace = match &*status.borrow_and_update() {
                Status::Ended(failure) => return Err(failure.clone()),
                status => matches!(status, Status::InGrace),
            };
            let (needs_sync, may_close) = {
                let state = shared.state.lock();
                (state.needs_sync(), state.may_close())
            };
            let is_due = self.next_sync.is_some_and(|time| time <= Instant::now())
                || is_in_grace != self.envelope.is_in_grace;
            if needs_sync || is_due || (may_close && self.envelope.last_expiry > 0.0) {
                self.envelope.is_in_grace = is_in_grace;
                self.sync(route).await?;
            } else if may_close {
                return Ok(());
            } else {
                tokio::select! {
                    biased;
                    Some(message) = self.inbox.messages.recv() => self.receive(message),
                    () = shared.changed.notified() => {}
                    _ = status.changed() => {}
                    () = sleep_if_set(self.next_sync) => {}
                }
            }
        }
    }

    async fn sync(&mut self, route: &Route) -> Result<(), Failure> {
        // If the process was suspended past its lease, report the loss before renewing.
        self.check_deadlines();
        let mut request = {
            let mut state = self.shared.state.lock();
            Request {
                lease: if state.has_left { 0.0 } else { micros(self.shared.lease) },
                ..state.begin_sync()
            }
        };
        if self.envelope.is_in_grace {
            // Out of the queue, it cannot be granted a slot by a process that has yet to doubt the server.
            request.claim.wanted = 0;
        }
        self.envelope.serial += 1;
        let (caller, envelope) = (Arc::clone(&self.caller), self.envelope);
        self.envelope.was_answered = false;
        let (sent, sent_at) = (Instant::now(), SystemTime::now());
        let patience = Duration::from(self.shared.lease / 3).clamp(MAX_HOLDER_GAP, MAX_ATTEMPT);
        let reply = self.watching(route.call(&caller, &request, envelope, patience)).await?;
        self.check_deadlines();
        if request.claim.wanted > 0 && sent.elapsed() >= self.shared.lease.into() {
            return Err(Failure::of_call(failure::OUTLASTS_LEASE));
        }
        self.accept(&request, &reply, sent);
        (self.envelope.was_answered, self.renewed_at) = (true, sent_at);
        // A pipe that syncs without a break would otherwise never empty its inbox.
        while let Ok(message) = self.inbox.messages.try_recv() {
            self.receive(message);
        }
        Ok(())
    }

    fn accept(
        &mut self,
        Request { claim, seen, lease, .. }: &Request,
        reply: &Reply,
        sent: Instant,
    ) {
        let owed = reply.message.notice.granted.since(*seen).starts;
        let has_record = *lease > 0.0 && (claim.held > 0 || claim.wanted > 0 || owed > 0);
        let gap = if claim.held > 0 || owed > 0 { MAX_HOLDER_GAP } else { MAX_WAITER_GAP };
        self.next_sync =
            (has_record || reply.is_in_grace).then(|| sent + gap.min(due_in(&reply.message)));
        self.backoff = FIRST_BACKOFF;
        if reply.is_in_grace && reply.may_be_evicted {
            // One grace is no fault. The server is of no use if it evicts the keys again and again.
            if self.last_cause.replace(failure::IS_EVICTING.into()).is_none() {
                self.away_since = Some(Instant::now() + GRACE);
            }
        } else {
            (self.away_since, self.last_cause) = (None, None);
        }

        let mut state = self.shared.state.lock();
        state.is_in_grace = reply.is_in_grace || self.envelope.is_in_grace;
        // A lapse that only the server has seen means that this machine has slept, or that the server's clock
        // has stepped. Only the first is a loss in itself.
        let has_slept =
            self.renewed_at.elapsed().is_ok_and(|span| span >= self.shared.lease.into());
        let is_lost = (reply.has_lapsed && has_slept) || reply.is_displaced;
        // A lapse that this machine has seen too was reported then.
        let is_lost = is_lost && self.envelope.last_expiry > 0.0 && state.holds_slots();
        let is_ready = state.is_connection_awaited && !state.is_in_grace;
        for (event, is_so) in [(Event::LeaseLost, is_lost), (Event::Connected, is_ready)] {
            if is_so {
                state.push_event(event);
            }
        }
        // After a grant that is only short, the tasks that are left may be lighter, and are asked for again.
        if claim.wanted > 0 && owed == 0 && !state.is_in_grace {
            state.denied = claim.asker;
        }
        self.envelope.last_expiry = if has_record { reply.message.time + lease } else { 0.0 };
        state.lease_end = has_record.then(|| sent + Duration::from(self.shared.lease));
        state.is_connection_awaited &= !is_ready;
        (state.is_connected, state.is_syncing, state.message) = (true, false, Some(reply.message));
        // A pipe that waits for credit is kept alive anyway, so the end of a sync need not wake it.
        let has_settled = state.request.claim.wanted == 0 && !state.needs_sync();
        let has_asker = state.request.claim.asker != Arrival::default();
        if is_lost || is_ready || has_settled || state.is_closing || has_asker || state.has_credit()
        {
            self.shared.waker.wake_by_ref();
        }
    }

    /// One from before the last sync is out of date, since the reply to that says more.
    fn receive(&mut self, message: Message) {
        let mut state = self.shared.state.lock();
        let is_newer = |old: Message| old.notice.granted.starts <= message.notice.granted.starts;
        if message.serial == self.envelope.serial && state.message.is_some_and(is_newer) {
            state.message = Some(message);
            let due = Instant::now() + MAX_HOLDER_GAP.min(due_in(&message));
            self.next_sync = self.next_sync.into_iter().chain([due]).min();
            if state.has_credit() {
                self.shared.waker.wake_by_ref();
            }
        }
    }

    async fn watching<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            let deadline = self.check_deadlines();
            tokio::select! {
                biased;
                outcome = &mut work => return outcome,
                () = self.shared.changed.notified(), if self.away_since.is_none() => {}
                () = sleep_if_set(deadline) => {}
            }
        }
    }

    /// Acts on the deadlines that have passed, and returns the next.
    fn check_deadlines(&mut self) -> Option<Instant> {
        let (mut state, now) = (self.shared.state.lock(), Instant::now());
        if state.lease_end.take_if(|end| *end <= now).is_some() {
            self.envelope.last_expiry = 0.0;
            if state.holds_slots() {
                state.push_event(Event::LeaseLost);
                self.shared.waker.wake_by_ref();
            }
        }
        self.away_since = state.is_awaited().then(|| self.away_since.unwrap_or(now));
        let mut give_up =
            self.away_since.map(|since| since + Duration::from(self.shared.connect_timeout));
        if give_up.take_if(|time| *time <= now).is_some() {
            state.fail(
                self.shared
                    .server
                    .describe(self.last_cause.as_deref().unwrap_or(failure::TIMED_OUT)),
            );
            self.away_since = None;
            self.shared.waker.wake_by_ref();
        }
        state.lease_end.into_iter().chain(give_up).min()
    }
}

fn due_in(message: &Message) -> Duration {
    Duration::from_micros((message.notice.due - message.time) as u64)
}

async fn sleep_if_set(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline.into()).await,
        None => future::pending().await,
    }
}
