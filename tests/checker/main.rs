//! `Device::checker()` and the compile-time race analysis.

mod copies;
mod findings;
#[allow(dead_code, unused_imports, reason = "the rest is for the differential fuzzer")]
#[path = "../fuzz/generator/mod.rs"]
mod generator;
mod mutation;
mod naive;
mod observing;
mod random;
mod replay;
