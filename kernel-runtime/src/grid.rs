//! The size of a launch.

use std::fmt;

use crate::LaunchError;
use crate::compiled::Compiled;

/// How many work-items a launch runs, along up to three axes.
///
/// A `usize`, a pair or a triple converts to a grid of that many work-items, rounded up to whole workgroups
/// and clusters. The extra work-items run like the others, so the kernel needs its own `if i < n`.
///
/// ```
/// # use kernel_runtime::prelude::*;
/// #[kernel(workgroup = (8, 8))]
/// fn count(total: &mut [u32]) {
///     atomic_add(&mut total[0], 1);
/// }
///
/// let (mut rounded, mut exact) = ([0], [0]);
/// count.launch((10, 3), &mut rounded)?;
/// count.launch(Grid::workgroups((10, 3)), &mut exact)?;
/// assert_eq!((rounded, exact), ([16 * 8], [80 * 24]));
/// # Ok::<(), LaunchError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    size: [usize; 3],
    counts_workgroups: bool,
    only_last: Option<usize>,
}

impl Grid {
    /// A grid of this many workgroups: a `usize`, a pair or a triple.
    #[inline]
    pub fn workgroups(count: impl Into<Grid>) -> Grid {
        Grid { counts_workgroups: true, ..count.into() }
    }

    /// Runs only the last `count` workgroups of the last row, so that tests reach large ids quickly.
    /// The CPU's strips ignore workgroups' edges, so there the first should start at a multiple of 2,048 columns.
    #[doc(hidden)]
    pub fn only_last(self, count: usize) -> Grid {
        Grid { only_last: Some(count), ..self }
    }

    /// The workgroups of `code` that cover the grid, unless there are none.
    #[inline]
    pub(crate) fn shape(self, code: &Compiled) -> Result<Option<Shape>, LaunchError> {
        if self.size.contains(&0) || self.only_last == Some(0) {
            return Ok(None);
        }
        let group = code.workgroup.map(|size| size as usize);
        let count = match self.counts_workgroups {
            true => self.size,
            false => [0, 1, 2].map(|axis| self.size[axis].div_ceil(group[axis])),
        };
        let count = [0, 1, 2].map(|axis| match code.cluster[axis] {
            1 => count[axis],
            size => count[axis].checked_next_multiple_of(size as usize).unwrap_or(usize::MAX),
        });
        if count
            .iter()
            .try_fold(group.iter().product(), |volume: usize, &count| volume.checked_mul(count))
            .is_none_or(|volume| volume == usize::MAX && code.cluster != [1; 3])
        {
            return Err(LaunchError::GridTooLarge { kernel: code.name.into(), workgroups: count });
        }
        let first = match self.only_last {
            Some(last) => [count[0].saturating_sub(last), count[1] - 1, count[2] - 1],
            None => [0; 3],
        };
        Ok(Some(Shape { count: count.map(|count| count as u64), first: first.map(|first| first as u64) }))
    }
}

impl fmt::Debug for Grid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [x, y, z] = self.size;
        write!(f, "{x} × {y} × {z} {}", if self.counts_workgroups { "workgroups" } else { "work-items" })
    }
}

/// A grid in workgroups, of which those from `first` on, along every axis, run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub count: [u64; 3],
    pub first: [u64; 3],
}

impl From<usize> for Grid {
    #[inline]
    fn from(x: usize) -> Grid {
        (x, 1, 1).into()
    }
}

impl From<(usize, usize)> for Grid {
    #[inline]
    fn from((x, y): (usize, usize)) -> Grid {
        (x, y, 1).into()
    }
}

impl From<(usize, usize, usize)> for Grid {
    #[inline]
    fn from((x, y, z): (usize, usize, usize)) -> Grid {
        Grid { size: [x, y, z], counts_workgroups: false, only_last: None }
    }
}
