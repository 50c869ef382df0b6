//! The instructions that back ends lower [bulk ops](crate::Bulk) to. The shared passes work round them, and the
//! interpreter does not run them.

use serde::{Deserialize, Serialize};

use crate::{BoxShape, Level, Product, Type};

/// An instruction of one kind of device. Brackets list its places.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Native {
    /// GPUs: a wave's `C + A * transpose(B)` on blocks of 16 × 16, with factors of this type.
    ///
    /// The operands are a lane's eight cells of `A` packed into `u32`s, those of `B` likewise, and those of `C`.
    /// The results are the sum's. On AMD, cell `s` of lane `l` is in row `l % 16` and column `8 * (l / 16) + s`.
    MultiplyBlock(Type),

    /// NVIDIA, `[shared]`: `ldmatrix.x4` from each lane's own place, as four `u32`s.
    LoadMatrices { transposed: bool },
    /// sm_80, `[shared, buffer]`: `cp.async` of 16 bytes, of which the `u32` operand says how many are read.
    CopyAsync,
    /// sm_80, `[gate]`: readies an `mbarrier` for this many arrivals a phase. If it `has_maps`, it owns the next
    /// `u64` too, and takes `ExpectBytes`.
    InitGate { arrivals: u32, has_maps: bool },
    /// sm_80, `[gate]`: arrives. The phase also waits for the work-item's `CopyAsync`s.
    ArriveAtGate,
    /// sm_80, `[gate]`: waits for the phase whose parity is the `u32` operand. If others may fault before they
    /// arrive, it `polls`.
    AwaitGate { polls: bool },
    /// sm_90a, `[gate]`: arrives, and makes the phase whose parity is the `u32` operand wait for this many bytes
    /// of `LoadTensor`s.
    ExpectBytes(u32),
    /// sm_90a, `[shared, gate, buffer]`: starts a load through this tensor map of the launch, from `i32` coordinates.
    LoadTensor(u32),
    /// sm_90a, `[shared, buffer]`: stores through this tensor map likewise, and waits.
    StoreTensor(u32),
    /// sm_90a, `[left, right]` or `[right]`: starts the `wgmma`s of a product, and waits until at most `pending`
    /// products are unfinished. The operands are the sum's cells, and then a left tile's packed ones.
    MultiplyGroup { product: Product, pending: u32 },
    /// sm_90a: waits for all products.
    AwaitProducts,
    /// sm_90a: orders the work-item's own accesses with those of tensor maps and `wgmma`: in shared memory, and
    /// if `is_global` in buffers too.
    ProxyFence { is_global: bool },

    /// CPU, `[dense, memory]`: copies a box from a window, or to one if `stores`. Like the next, it runs once for
    /// the group whose barriers stand on both sides of it.
    CopyBox { shape: BoxShape, stores: bool },
    /// CPU, `[sum, left, right]`: a product of matrices in memory. The sum and the left factor come in `bands`,
    /// each of one wave's rows; the `u64` operands are the distances between those.
    MultiplyArrays { product: Product, bands: u32 },
}

impl Native {
    pub(crate) fn group_level(&self) -> Option<Level> {
        match self {
            Native::MultiplyBlock(_) | Native::LoadMatrices { .. } => Some(Level::Wave),
            Native::MultiplyGroup { .. } | Native::AwaitProducts => Some(Level::Workgroup),
            _ => None,
        }
    }

    pub(crate) fn has_effect(&self) -> bool {
        !matches!(self, Native::MultiplyBlock(_) | Native::LoadMatrices { .. })
    }

    /// The type of the scalars that the index of place number `place` counts.
    pub fn unit(&self, place: usize) -> Type {
        match self {
            Native::LoadMatrices { .. } | Native::MultiplyGroup { .. } => Type::U16,
            Native::CopyAsync => Type::U32,
            Native::LoadTensor(_) | Native::StoreTensor(_) if place == 0 => Type::U8,
            Native::CopyBox { shape, .. } => shape.ty,
            Native::MultiplyArrays { product, .. } if place == 0 => product.sum.ty,
            Native::MultiplyArrays { product, .. } => product.factor,
            _ => Type::U64,
        }
    }

    pub(crate) fn written_place(&self) -> Option<usize> {
        match self {
            Native::CopyAsync | Native::LoadTensor(_) | Native::MultiplyArrays { .. } => Some(0),
            Native::CopyBox { stores, .. } => Some(usize::from(*stores)),
            _ => None,
        }
    }
}
