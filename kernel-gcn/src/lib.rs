//! AMD GCN instructions: encoder, decoder, printer and emulator.
//!
//! One table describes each [`Opcode`] on each [`GcnTarget`]. An [`Instruction`] is an opcode with its
//! operands; it [encodes](Instruction::encode), [decodes](decode) and [prints](Instruction::display) by that
//! table, and [`GcnInstruction`] names the commonest ones.
//!
//! The `emulator` feature adds `loader`, which reads a code object as the driver does, and `emulator`,
//! which runs its machine code. Neither knows anything of the compiler that made the code.

mod decode;
mod dual;
#[cfg(feature = "emulator")]
pub mod emulator;
mod encode;
mod instruction;
mod layout;
#[cfg(feature = "emulator")]
pub mod loader;
mod matrix;
mod opcode;
mod operand;
mod print;
mod table;
mod target;
mod validate;
mod wait;

pub use decode::{DecodeError, Decoded, decode};
pub use dual::Dual;
pub use encode::EncodeError;
pub use instruction::{Dpp, DppControl, GcnInstruction, Instruction, Modifiers, Sdwa, cache};
pub use matrix::Broadcast;
pub use opcode::{Format, OpcodeInfo, flag};
pub use operand::{Operand, Type};
pub use table::Opcode;
pub use target::GcnTarget;
pub use wait::{Counter, Wait};
