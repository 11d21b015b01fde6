//! Host data on its way to the device. Several threads fill a mapped buffer while the GPU works on
//! the ones before it. Where memory is unified, kernels read that very buffer.

use faer::MatRef;
use wgpu::WriteOnly;

use super::{buffers::Purpose, commands::Commands, rect::Rect, region::Region, submission::Span};
use crate::{
    Result,
    data::{
        CALLS_A_WORD, Calls, Cells, Kind, Real, Shape, Stored, packed_rows, row_slice, steps, with_float,
        with_matrix,
    },
    runtime::for_each,
    stats::Standardizer,
};

/// Runs of at least this many values are padded to a multiple of 4, so that each starts at a word.
const LONG_RUN: usize = 1024;
const BYTES_A_TASK: usize = 1 << 20;

/// The values from the start of one row, or column, to the next on the device.
pub(super) fn stride_for(run: usize) -> usize {
    if run < LONG_RUN { run } else { run.next_multiple_of(4) }
}

impl Commands<'_> {
    /// Copies `cells` into a new region, in their own type and orientation.
    pub fn upload(&self, cells: Cells<'_>) -> Result<Region> {
        let is_column_major = cells.is_column_major();
        let runs = if is_column_major { cells.transposed() } else { cells };
        let packing = Packing { stride: stride_for(runs.shape().columns), value_bytes: cells.kind().bytes() };
        let bytes = packing.bytes(runs.shape());
        let target = self.lease(Purpose::Input, bytes)?;
        let at_once = if target.is_host_writable() { bytes } else { self.gpu.chunk_bytes() };
        for piece in packing.split(runs.shape(), at_once) {
            let (start, len) = (packing.start(&piece), packing.bytes(piece.shape()));
            self.start_upload()?;
            self.write(&target, start..start + len, |to| {
                packing.fill(runs.part(piece.rows, piece.columns), to)
            })?;
        }
        self.gpu.counts().uploaded_bytes += bytes;
        Ok(Region::new(target, cells.kind(), cells.shape(), is_column_major, packing.stride))
    }

    /// Copies `calls` into a new region, as codes. Each variant starts at a word.
    pub fn upload_calls(&self, calls: Calls<'_>) -> Result<Region> {
        let shape = calls.shape();
        let words = shape.rows.div_ceil(CALLS_A_WORD);
        let (line_bytes, bytes) = (4 * words, 4 * words * shape.columns);
        let target = self.lease(Purpose::Input, bytes)?;
        self.start_upload()?;
        self.write(&target, 0..bytes, |mut rest| {
            let mut tasks = Vec::new();
            for variants in steps(0..shape.columns, BYTES_A_TASK.div_ceil(line_bytes)) {
                let own;
                (own, rest) = rest.split_at(variants.len() * line_bytes);
                tasks.push((variants, own));
            }
            for_each(&mut tasks, true, |(variants, bytes)| {
                let mut line = vec![0; words];
                for (index, variant) in variants.enumerate() {
                    calls.read(variant, false, &mut line);
                    bytes
                        .slice(index * line_bytes..(index + 1) * line_bytes)
                        .copy_from_slice(bytemuck::cast_slice(&line));
                }
            });
        })?;
        self.gpu.counts().uploaded_bytes += bytes;
        Ok(Region::new(target, Kind::Calls, shape, true, words * CALLS_A_WORD))
    }

    pub fn upload_reals(&self, values: impl Iterator<Item = f64>) -> Result<Span> {
        with_float!(self.arithmetic, T => self.storage_with(&values.map(T::from_f64).collect::<Vec<T>>()))
    }

    /// The `feature_terms` of `shaders/operand.wgsl`.
    pub fn upload_terms(&self, standardizers: &[Standardizer]) -> Result<Span> {
        with_float!(self.arithmetic, T => {
            let terms = standardizers.iter().map(|standardizer| standardizer.terms::<T>());
            self.storage_with(&terms.map(|terms| [terms.prescale, terms.high, terms.low, terms.gain]).collect::<Vec<_>>())
        })
    }
}

impl Region {
    /// A new matrix without gaps.
    pub fn scratch(commands: &Commands<'_>, kind: Kind, shape: Shape, is_column_major: bool) -> Result<Self> {
        let lease = commands.lease(Purpose::Storage, shape.rows * shape.columns * kind.bytes())?;
        Ok(Self::new(lease, kind, shape, is_column_major, shape.in_lines(is_column_major).columns))
    }
}

/// How a row-major matrix lies in a device buffer.
#[derive(Clone, Copy)]
struct Packing {
    stride: usize,
    value_bytes: usize,
}

impl Packing {
    fn start(self, piece: &Rect) -> usize {
        (piece.rows.start * self.stride + piece.columns.start) * self.value_bytes
    }

    fn bytes(self, shape: Shape) -> usize {
        (((shape.rows - 1) * self.stride + shape.columns) * self.value_bytes).next_multiple_of(4)
    }

    /// Pieces of about `bytes`, in the buffer's order, that each start at a word.
    fn split(self, shape: Shape, bytes: usize) -> Vec<Rect> {
        if self.bytes(shape) <= bytes {
            return vec![Rect::whole(shape)];
        }
        let values = (bytes / self.value_bytes / 4 * 4).max(4 * LONG_RUN);
        let rows =
            if self.stride < LONG_RUN { values / self.stride / 4 * 4 } else { (values / self.stride).max(1) };
        let of_rows = |rows: std::ops::Range<usize>| {
            steps(0..shape.columns, values).map(move |columns| Rect { rows: rows.clone(), columns })
        };
        steps(0..shape.rows, rows).flat_map(of_rows).collect()
    }

    fn fill(self, cells: Cells<'_>, mut bytes: WriteOnly<'_, [u8]>) {
        let mut tasks = Vec::new();
        for piece in self.split(cells.shape(), BYTES_A_TASK).into_iter().rev() {
            let own;
            (bytes, own) = bytes.split_at(self.start(&piece));
            tasks.push((cells.part(piece.rows, piece.columns), own));
        }
        tasks.reverse();
        for_each(&mut tasks, true, |(cells, bytes)| with_matrix!(*cells, matrix => self.copy(matrix, bytes)));
    }

    fn copy<E: Stored>(self, matrix: MatRef<'_, E>, bytes: &mut WriteOnly<'_, [u8]>) {
        let mut write = |start: usize, values: &[E]| {
            let start = start * self.value_bytes;
            bytes.slice(start..start + size_of_val(values)).copy_from_slice(bytemuck::cast_slice(values));
        };
        match packed_rows(matrix) {
            Some(values) if self.stride == matrix.ncols() => write(0, values),
            _ => (0..matrix.nrows()).for_each(|row| match row_slice(matrix, row) {
                Some(values) => write(row * self.stride, values),
                None => write(row * self.stride, &matrix.row(row).iter().copied().collect::<Vec<E>>()),
            }),
        }
    }
}
