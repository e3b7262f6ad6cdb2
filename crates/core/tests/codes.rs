//! JavaScript needs the protocol's integers before it has chosen a back end, so they are written to a file.

use std::fmt::Debug;
use std::fs;

use bagpipe_core::protocol::codes::*;
use bagpipe_core::{Outcome, PolicyKind, Reason, Source};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../lib/scheduler/codes.js");

fn object(variants: &[impl Debug], value_at: fn(u32) -> u32) -> String {
    let members = (0..).zip(variants).map(|(index, name)| format!("{name:?}: {}", value_at(index)));
    format!("{{ {} }}", members.collect::<Vec<_>>().join(", "))
}

#[test]
fn the_codes_in_javascript_are_up_to_date() {
    let (code, bit) = (|index| index, |index| 1_u32 << index);
    let layout = format!(
        "{{ VerdictMask: {}, TicketShift: {TICKET_SHIFT}, Floats: {}, List: {LIST}, Ints: {}, Text: {TEXT} }}",
        (1 << VERDICT_BITS) - 1,
        Float::ALL.len(),
        Int::ALL.len(),
    );
    let groups = [
        ("Op", object(Op::ALL, code)),
        ("Int", object(Int::ALL, code)),
        ("Float", object(Float::ALL, code)),
        ("Verdict", object(Verdict::ALL, code)),
        ("Flag", object(Flag::ALL, |index| 1 << (VERDICT_BITS + index))),
        ("Request", object(Request::ALL, bit)),
        ("Notice", object(Notice::ALL, bit)),
        ("Count", object(Count::ALL, code)),
        ("Source", object(Source::ALL, code)),
        ("Outcome", object(Outcome::ALL, code)),
        ("Reason", object(Reason::ALL, code)),
        ("PolicyKind", object(PolicyKind::ALL, code)),
        ("Layout", layout),
    ];
    let lines = groups.map(|(name, members)| format!("exports.{name} = {members};\n")).concat();
    let text = format!(
        "'use strict';\n\n// Written by `cargo test`. `crates/core/src/protocol/codes.rs` explains each code.\n\n{lines}"
    );
    if fs::read_to_string(PATH).unwrap_or_default().replace('\r', "") != text {
        fs::write(PATH, text).unwrap();
        panic!("lib/scheduler/codes.js was out of date, and has been written again");
    }
}
