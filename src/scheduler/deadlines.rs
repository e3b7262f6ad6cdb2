//! At most one deadline for each task. Equal deadlines come due in order of arrival.

use std::collections::BTreeMap;

use super::table::{Table, Task, Ticket};
use crate::time::Time;

#[derive(Default)]
pub struct Deadlines(BTreeMap<(Time, u64), Ticket>);

impl Deadlines {
    pub fn set(&mut self, table: &mut Table, ticket: Ticket, deadline: Time) {
        let task = &mut table[ticket];
        debug_assert_eq!(task.deadline, Time::NEVER);
        if deadline != Time::NEVER {
            task.deadline = deadline;
            self.0.insert((deadline, task.arrival), ticket);
        }
    }

    #[inline(always)]
    pub fn cancel(&mut self, table: &mut Table, ticket: Ticket) {
        let task = &mut table[ticket];
        if task.deadline != Time::NEVER {
            self.remove(task);
        }
    }

    #[inline(never)]
    fn remove(&mut self, task: &mut Task) {
        self.0.remove(&(task.deadline, task.arrival));
        task.deadline = Time::NEVER;
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn earliest(&self) -> Option<Time> {
        self.0.first_key_value().map(|(&(deadline, _), _)| deadline)
    }

    pub fn pop_due(&mut self, table: &mut Table, now: Time) -> Option<Ticket> {
        let ticket = self.0.first_entry().filter(|first| first.key().0 <= now)?.remove();
        table[ticket].deadline = Time::NEVER;
        Some(ticket)
    }
}
