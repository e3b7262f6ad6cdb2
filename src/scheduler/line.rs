//! First come, first served: a list linked through the table, so any task leaves it in O(1).

use std::iter;

use super::table::{Table, Ticket};

#[derive(Default)]
pub struct Line {
    /// Meaningless while the line is empty, as is `back`.
    front: u32,
    back: u32,
    len: usize,
}

impl Line {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn front(&self) -> Option<Ticket> {
        (self.len > 0).then_some(Ticket(self.front))
    }

    #[inline]
    pub fn push(&mut self, table: &mut Table, ticket: Ticket) {
        if self.len == 0 {
            self.front = ticket.0;
        } else {
            table[Ticket(self.back)].behind = ticket;
            table[ticket].ahead = Ticket(self.back);
        }
        self.back = ticket.0;
        self.len += 1;
    }

    #[inline]
    pub fn remove(&mut self, table: &mut Table, ticket: Ticket) {
        let (ahead, behind) = (table[ticket].ahead, table[ticket].behind);
        if ticket.0 == self.front {
            self.front = behind.0;
        } else if ticket.0 == self.back {
            self.back = ahead.0;
        } else {
            table[ahead].behind = behind;
            table[behind].ahead = ahead;
        }
        self.len -= 1;
    }

    pub fn iter<'a>(&self, table: &'a Table) -> impl Iterator<Item = Ticket> + use<'a> {
        iter::successors(self.front(), |&ticket| Some(table[ticket].behind)).take(self.len)
    }
}
