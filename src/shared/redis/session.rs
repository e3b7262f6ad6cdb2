//! Keeps the server up to date with a lease state: connects, syncs, renews, and tries again.
//!
//! One sync is in flight at a time, and carries all that has changed meanwhile. Whatever the session
//! waits for, it waits in `watching`, so that no wait can hide the end of a lease or of a timeout.

use std::future;
use std::pin::pin;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::{ErrorKind, PushInfo, PushKind, RedisResult};
use tokio::sync::Notify;
use tokio::time::{sleep, sleep_until};

use super::lease::LeaseState;
use super::server::{Connection, Notice, Progress, Server, is_refusal, micros};
use crate::shared::backend::Event;
use bagpipe_core::Span;

/// Even a long lease is renewed this often, so that a restarted server relearns it within its grace.
const MAX_RENEWAL_GAP: Duration = Duration::from_secs(1);
const FIRST_BACKOFF: Duration = Duration::from_millis(20);
const MAX_BACKOFF: Duration = Duration::from_millis(400);
const MAX_ATTEMPT: Duration = Duration::from_secs(5);

/// What a pipe and its session share.
pub struct SharedState {
    pub server: Server,
    pub lease: Span,
    pub connect_timeout: Span,
    pub state: Mutex<LeaseState>,
    /// Tells the session that the lease state has changed.
    pub changed: Notify,
    pub waker: Waker,
}

pub struct Session {
    shared: Arc<SharedState>,
    progress: Progress,
    /// Since when somebody has waited for a server that does not answer.
    away_since: Option<Instant>,
    last_error: String,
    backoff: Duration,
    /// The time of the newest notice. An older one may still be among the pushes.
    newest: u64,
    next_sync: Option<Instant>,
}

impl Session {
    pub fn new(shared: Arc<SharedState>) -> Self {
        let (progress, last_error) = Default::default();
        Self {
            shared,
            progress,
            away_since: None,
            last_error,
            backoff: FIRST_BACKOFF,
            newest: 0,
            next_sync: None,
        }
    }

    pub async fn run(mut self) {
        while self.until_needed().await {
            let outcome = self.connect_and_serve().await;
            let refusal = outcome.as_ref().err().filter(|error| is_refusal(error));
            self.update(|state| {
                (state.is_connected, state.is_syncing, state.told) = (false, false, None);
                if let Some(error) = refusal.filter(|_| state.is_awaited()) {
                    state.fail(self.shared.server.describe(error));
                }
            });
            if let Err(error) = outcome {
                self.last_error = error.to_string();
                self.watching(sleep(self.backoff.mul_f64(0.5 + fastrand::f64() / 2.0))).await;
                self.backoff = (self.backoff * 2).min(MAX_BACKOFF);
            }
        }
    }

    /// Changes the lease state, and has the pipe look at it.
    fn update(&self, change: impl FnOnce(&mut LeaseState)) {
        change(&mut self.shared.state.lock());
        self.shared.waker.wake_by_ref();
    }

    /// False once the pipe is gone.
    async fn until_needed(&mut self) -> bool {
        loop {
            {
                let mut state = self.shared.state.lock();
                // A release that could not be sent is worth sending while the lease lasts.
                let has_record = state.lease_end.is_some_and(|end| Instant::now() < end);
                if state.needs_server() || has_record {
                    return true;
                } else if state.has_left {
                    return false;
                }
                (state.is_closing, state.lease_end) = (false, None);
                (self.away_since, self.progress.expiry) = (None, 0);
            }
            self.shared.changed.notified().await;
        }
    }

    /// Returns without an error when the pipe lets go of the connection.
    async fn connect_and_serve(&mut self) -> RedisResult<()> {
        let shared = Arc::clone(&self.shared);
        let response_timeout = Duration::from(shared.lease / 3).clamp(MAX_RENEWAL_GAP, MAX_ATTEMPT);
        let mut connection =
            self.watching(shared.server.connect(MAX_ATTEMPT, response_timeout)).await?;
        let grace_end = Instant::now() + connection.grace_left;
        self.next_sync = Some(Instant::now());
        loop {
            let (needs_sync, may_close) = {
                let state = shared.state.lock();
                (state.needs_sync(), state.is_closing && !state.needs_server())
            };
            let has_record = self.progress.expiry > 0;
            let is_due = self.next_sync.is_some_and(|time| time <= Instant::now());
            if needs_sync || is_due || (may_close && has_record) {
                self.sync(&mut connection, grace_end).await?;
            } else if may_close {
                return Ok(());
            } else {
                tokio::select! {
                    biased;
                    push = connection.pushes.recv() => self.receive(push)?,
                    () = shared.changed.notified() => {}
                    () = sleep_if_set(self.next_sync) => {}
                }
            }
        }
    }

    async fn sync(&mut self, connection: &mut Connection, grace_end: Instant) -> RedisResult<()> {
        let shared = Arc::clone(&self.shared);
        // If the process was suspended past its lease, report the loss before renewing.
        self.check_deadlines();
        let (mut request, lease) = {
            let mut state = shared.state.lock();
            state.is_syncing = true;
            state.told = Some(state.request.clone());
            (state.request.clone(), if state.has_left { Span::default() } else { shared.lease })
        };
        let sent = Instant::now();
        let is_held_back = sent < grace_end && request.claim.wanted > 0;
        if is_held_back {
            request.claim.wanted = 0;
        }
        let notice =
            self.watching(shared.server.sync(connection, &request, lease, self.progress)).await?;
        self.check_deadlines();

        let is_in_use = request.claim.held > 0 || request.claim.wanted > 0;
        let has_record = lease != Span::default() && (is_in_use || notice.granted != request.seen);
        let renewal = has_record.then(|| sent + Duration::from(lease / 3).min(MAX_RENEWAL_GAP));
        self.next_sync = renewal.into_iter().chain(is_held_back.then_some(grace_end)).min();
        (self.away_since, self.backoff) = (None, FIRST_BACKOFF);
        self.last_error.clear();

        let mut state = shared.state.lock();
        // The server can see a lapse that this machine's clock has slept through.
        let is_lost = notice.has_lapsed && self.progress.expiry > 0 && state.holds_slots();
        let is_awaited = std::mem::take(&mut state.is_connection_awaited);
        for (event, is_so) in [(Event::LeaseLost, is_lost), (Event::Connected, is_awaited)] {
            if is_so {
                state.push_event(event);
            }
        }
        let expiry = if has_record { notice.time + micros(lease) } else { 0 };
        self.progress = Progress { expiry, dated: request.claim.started };
        state.lease_end = has_record.then(|| sent + Duration::from(lease));
        (state.is_connected, state.is_syncing, state.granted) = (true, false, notice.granted);
        // A pipe that waits for credit is kept alive anyway, so the end of a sync need not wake it.
        let has_settled = state.request.claim.wanted == 0 && !state.needs_sync();
        let should_wake = is_lost || is_awaited || has_settled || state.has_credit();
        drop(state);
        self.note(&notice, should_wake);
        // Read pushes here too, or a pipe that syncs without a break would never see its grants.
        while let Ok(push) = connection.pushes.try_recv() {
            self.receive(Some(push))?;
        }
        Ok(())
    }

    fn receive(&mut self, push: Option<PushInfo>) -> RedisResult<()> {
        let Some(push) = push.filter(|push| push.kind != PushKind::Disconnection) else {
            return Err((ErrorKind::Io, "The connection was closed").into());
        };
        if let Some(notice) =
            push.data.get(1).and_then(Notice::parse).filter(|notice| notice.time > self.newest)
        {
            self.shared.state.lock().granted = notice.granted;
            self.note(&notice, true);
        }
        Ok(())
    }

    fn note(&mut self, notice: &Notice, should_wake: bool) {
        self.newest = notice.time;
        if notice.due_in < MAX_RENEWAL_GAP {
            self.next_sync =
                self.next_sync.into_iter().chain([Instant::now() + notice.due_in]).min();
        }
        if should_wake {
            self.shared.waker.wake_by_ref();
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
            self.progress.expiry = 0;
            if state.holds_slots() {
                state.push_event(Event::LeaseLost);
                self.shared.waker.wake_by_ref();
            }
        }
        self.away_since = state.is_awaited().then(|| self.away_since.unwrap_or(now));
        let mut give_up =
            self.away_since.map(|since| since + Duration::from(self.shared.connect_timeout));
        if give_up.take_if(|time| *time <= now).is_some() {
            let cause = Some(self.last_error.as_str()).filter(|error| !error.is_empty());
            state.fail(self.shared.server.describe(&cause.unwrap_or("it did not answer in time")));
            self.away_since = None;
            self.shared.waker.wake_by_ref();
        }
        state.lease_end.into_iter().chain(give_up).min()
    }
}

async fn sleep_if_set(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline.into()).await,
        None => future::pending().await,
    }
}
