//! Fetches the next panel's data from memory while the kernel multiplies this one. Otherwise a
//! core would wait for memory and compute in turn.

use crate::data::{Cells, Stored, is_column_major, packed_rows, with_matrix};

pub const CACHE_LINE: usize = 64;

/// Walks through runs of memory. It only ever hints, so its addresses need not stay valid.
#[derive(Default)]
pub struct Prefetcher {
    run_start: usize,
    run_bytes: usize,
    stride: usize,
    runs_left: usize,
    done_of_run: usize,
}

/// Addresses for one loop to hint, one a turn.
#[derive(Clone, Copy)]
pub struct Hints {
    address: usize,
    step: usize,
}

impl Prefetcher {
    /// For the `share.0`-th of `share.1` parts of `cells`.
    pub fn new(cells: Cells<'_>, share: (usize, usize)) -> Self {
        with_matrix!(cells, matrix => Self::of_matrix(matrix, share))
    }

    fn of_matrix<E: Stored>(matrix: faer::MatRef<'_, E>, (index, parts): (usize, usize)) -> Self {
        let runs = if is_column_major(matrix) { matrix.transpose() } else { matrix };
        let runs = runs.get(runs.nrows() * index / parts..runs.nrows() * (index + 1) / parts, ..);
        let (count, len) = match packed_rows(runs) {
            Some(values) => (1, values.len()),
            None if runs.col_stride() == 1 => runs.shape(),
            None => (0, 0),
        };
        let (run_bytes, stride) =
            (len * size_of::<E>(), (runs.row_stride() as usize).wrapping_mul(size_of::<E>()));
        Self { run_start: runs.as_ptr().addr(), run_bytes, stride, runs_left: count, done_of_run: 0 }
    }

    /// The next stretch, of at most a cache line a turn.
    #[inline(always)]
    pub fn hints(&mut self, turns: usize) -> Hints {
        if self.runs_left == 0 {
            return Hints { address: std::ptr::from_mut(self).addr(), step: 0 };
        }
        let bytes = (self.run_bytes - self.done_of_run).min(turns * CACHE_LINE);
        let hints = Hints { address: self.run_start + self.done_of_run, step: bytes.div_ceil(turns) };
        self.done_of_run += bytes;
        if self.done_of_run == self.run_bytes {
            (self.run_start, self.runs_left, self.done_of_run) =
                (self.run_start.wrapping_add(self.stride), self.runs_left - 1, 0);
        }
        hints
    }
}

impl Hints {
    #[inline(always)]
    pub fn next(&mut self) {
        prefetch(self.address);
        self.address = self.address.wrapping_add(self.step);
    }
}

/// Asks for a cache line to be brought to L2, on machines where stable Rust can.
#[inline(always)]
#[allow(unsafe_code, unused_variables, reason = "there is no safe or portable prefetch")]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch of any address is harmless.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address));
    }
}
