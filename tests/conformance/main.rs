//! What the language promises, on whichever device `KERNEL_DEVICE` names.
//!
//! Expected values come from plain host Rust. Sizes are small, so that the emulators are quick.

#![allow(
    clippy::manual_is_multiple_of,
    clippy::manual_memcpy,
    clippy::mut_range_bound,
    clippy::too_many_arguments,
    reason = "how a kernel is written is what is being tested"
)]

#[macro_use]
mod support;

mod aggregates;
mod atomics;
mod collectives;
mod control;
mod copies;
mod corpus;
mod device_items;
mod faults;
mod memory;
mod operations;
mod oracle;
mod pitfalls;
mod positions;
mod programs;
mod rearranged;
mod tiles;
#[allow(dead_code, reason = "the rest is for the peers")]
#[path = "../../benches/harness/workload.rs"]
mod workload;
