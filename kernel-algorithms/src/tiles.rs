//! How workgroups share out a buffer.

use kernel_runtime::prelude::*;

/// Part `number` of `all`, cut into parts of `len`. The last may be short.
#[device]
pub fn part<T: Number>(all: &[T], number: usize, len: usize) -> &[T] {
    let rest = &all[number * len..];
    &rest[..rest.len().min(len)]
}

#[device]
pub fn get_or<T: Number>(x: &[T], at: usize, padding: T) -> T {
    if at < x.len() { x[at] } else { padding }
}

/// Stores a number in shared words, of which a type of either size can use all: high halves go `plane` further on.
#[device]
pub fn put<T: Number>(words: &mut [u32], plane: usize, at: usize, value: T) {
    let bits = cast::<u64>(value.to_bits());
    words[at] = bits as u32;
    if size_of::<T>() == 8 {
        words[plane + at] = (bits >> 32) as u32;
    }
}

/// What [`put`] stored.
#[device]
pub fn take<T: Number>(words: &[u32], plane: usize, at: usize) -> T {
    let high = if size_of::<T>() == 8 { words[plane + at] } else { 0 };
    T::from_bits(cast((high as u64) << 32 | words[at] as u64))
}

/// Hands out tiles in the order that workgroups start, so that the tiles before this one are running or done.
#[device]
pub fn next_tile(tickets: &mut u64) -> usize {
    let ticket = if local_index() == 0 { atomic_add(tickets, 1) } else { 0 };
    workgroup::broadcast(ticket, 0) as usize
}
