//! Radix sort, a byte at a time from the lowest.
//!
//! A workgroup sorts its share in shared memory first, so that the elements leave in runs. A stable sort has one
//! result, so devices may get there differently.

mod serial;
mod waves;

use kernel_runtime::prelude::*;

use crate::{Word, expect_len, is_float};

#[device]
const DIGITS: usize = 256;

#[device]
mod pass {
    /// Which byte a pass sorts by.
    #[derive(Clone, Copy)]
    #[repr(C)]
    pub struct Pass {
        pub shift: u32,
        /// The digit's bit that is a sign, and so sorts the other way round; or 0.
        pub sign: u32,
    }

    impl Pass {
        /// The digit that comes `n`th in the order, and also the place of the digit `n`.
        pub fn nth_digit(self, n: usize) -> usize {
            (n as u8 ^ self.sign as u8) as usize
        }
    }
}
use pass::Pass;

#[device]
fn digit<K: Integer>(shift: u32, key: K) -> usize {
    cast::<u8>(key >> shift) as usize
}

/// The keys and the values' words, each where they are now and where the next pass moves them.
struct Sides<K> {
    keys: [Buffer<K>; 2],
    values: [Buffer<u32>; 2],
    are_swapped: bool,
}

impl<K> Sides<K> {
    fn swap(&mut self) {
        self.keys.reverse();
        self.values.reverse();
        self.are_swapped ^= true;
    }
}

/// Turns floats into signed integers of the same order, and back.
#[kernel(for K in [u32, u64])]
fn reverse_negatives<K: Integer>(keys: &mut [K]) {
    let i = global_id().x;
    if i < keys.len() {
        let key = keys[i];
        keys[i] = key ^ (key >> (K::BITS - 1)).wrapping_neg() >> 1;
    }
}

/// No pass writes both buffers, so an empty launch of this is what refuses two that overlap.
#[kernel]
fn pairs(keys: &mut [u32], values: &mut [u32]) {
    let _ = (keys, values);
}

/// Sorts `keys` into ascending order. Floats go by `total_cmp`: −0 before +0, and NaNs at the end of their sign.
///
/// It takes as much scratch memory again.
pub fn sort<K: Word>(keys: &Buffer<K>) -> Result<(), LaunchError> {
    sort_bits::<K, K::Bits, u32>(keys.cast()?, keys.device().zeros(0)?)
}

/// [`sort`]s `keys`, and moves `values`, which has the same length, along. Equal keys keep their order.
///
/// ```
/// # use kernel_runtime::prelude::*;
/// let device = Device::best()?;
/// let (keys, values) = (device.buffer(&[7_i32, -2, 7, 0])?, device.buffer(&[0_u32, 1, 2, 3])?);
/// kernel_algorithms::sort_pairs(&keys, &values)?;
/// assert_eq!(values.to_vec()?, [1, 3, 0, 2]);
/// # Ok::<(), LaunchError>(())
/// ```
pub fn sort_pairs<K: Word, V: Word>(keys: &Buffer<K>, values: &Buffer<V>) -> Result<(), LaunchError> {
    expect_len("values", values.len(), keys.len() as u128)?;
    pairs.launch(0, (&keys.cast()?, &values.cast()?))?;
    sort_bits::<K, K::Bits, V::Bits>(keys.cast()?, values.cast()?)
}

/// Sorts the bits `B` of keys of type `K`, with the words of values of type `V` if there are any.
fn sort_bits<K: Word, B: Integer, V: Integer>(
    keys: Buffer<B>,
    values: Buffer<u32>,
) -> Result<(), LaunchError> {
    let (device, len) = (keys.device(), keys.len());
    if len < 2 {
        return Ok(());
    }
    let mut sides = Sides {
        keys: [keys.clone(), device.zeros(len)?],
        values: [values.clone(), device.zeros(values.len())?],
        are_swapped: false,
    };
    let sign_at = |shift| if K::MIN < K::ZERO && shift == B::BITS - 8 { 0x80 } else { 0 };
    let passes = (0..B::BITS).step_by(8).map(|shift| Pass { shift, sign: sign_at(shift) });
    let reverse_negatives =
        || if is_float::<K>() { reverse_negatives::<B>.launch(len, &keys) } else { Ok(()) };

    reverse_negatives()?;
    match values.len() / len {
        _ if *device == Device::cpu() => serial::sort::<B, V>(passes, &mut sides),
        0 => waves::sort::<B, 0>(passes, &mut sides),
        1 => waves::sort::<B, 1>(passes, &mut sides),
        _ => waves::sort::<B, 2>(passes, &mut sides),
    }?;
    if sides.are_swapped {
        keys.copy_from(&sides.keys[0])?;
        values.copy_from(&sides.values[0])?;
    }
    reverse_negatives()
}
