//! The instruction set and the emulator.

mod encodings;
mod layouts;
mod machine;
mod samples;
mod semantics;
mod strictness;
