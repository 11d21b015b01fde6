//! Host data goes to the device through a ring of mapped buffers. Several threads fill one while
//! the GPU empties the others.

use std::{collections::VecDeque, sync::atomic::Ordering::Relaxed};

use faer::MatRef;
use wgpu::WriteOnly;

use super::{
    Gpu,
    buffers::{Lease, Purpose},
    readback::{Mapping, unmappable},
    rect::Rect,
    region::Region,
};
use crate::{
    Result,
    data::{Cells, Shape, Stored, packed_rows, row_slice, steps, with_matrix},
    parallel::for_each,
};

/// Runs of at least this many values are padded to a multiple of 4, so that each starts at a word.
const LONG_RUN: usize = 1024;
const BYTES_A_TASK: usize = 1 << 20;

pub(super) struct Ring {
    gpu: Gpu,
    in_flight: VecDeque<Mapping>,
}

/// The values from the start of one row, or column, to the next on the device.
pub(super) fn stride_for(run: usize) -> usize {
    if run < LONG_RUN { run } else { run.next_multiple_of(4) }
}

impl Ring {
    pub fn new(gpu: &Gpu) -> Self {
        Self { gpu: gpu.clone(), in_flight: VecDeque::new() }
    }

    /// Copies `cells` into a new region, in their own type and orientation.
    pub fn upload(&mut self, cells: Cells<'_>) -> Result<Region> {
        let is_column_major = cells.is_column_major();
        let runs = if is_column_major { cells.transposed() } else { cells };
        let packing = Packing { stride: stride_for(runs.shape().columns), value_bytes: cells.kind().bytes() };
        let whole = Rect::whole(runs.shape());
        let target = self.gpu.lease(Purpose::Storage, packing.bytes(whole.shape()))?;
        let staging_bytes = self.gpu.tuning.staging_bytes.min(self.gpu.binding_limit());
        for piece in packing.split(whole.shape(), staging_bytes) {
            let (start, bytes) = (packing.start(&piece), packing.bytes(piece.shape()));
            let mut staging = self.next_buffer(bytes, staging_bytes)?;
            staging.is_reusable = false;
            let mut view = staging.buffer.get_mapped_range_mut(..bytes as u64).map_err(unmappable)?;
            packing.fill(runs.part(piece.rows, piece.columns), view.slice(..));
            drop(view);
            let submission = self.gpu.submit(|encoder| {
                staging.buffer.unmap();
                encoder.copy_buffer_to_buffer(&staging.buffer, 0, &target.buffer, start as u64, bytes as u64);
            })?;
            self.in_flight.push_back(Mapping::start(&self.gpu, staging, wgpu::MapMode::Write, submission)?);
            self.gpu.context.pool.uploaded.fetch_add(bytes as u64, Relaxed);
        }
        Ok(Region::new(target, cells.kind(), cells.shape(), is_column_major, packing.stride))
    }

    fn next_buffer(&mut self, bytes: usize, staging_bytes: usize) -> Result<Lease> {
        if self.in_flight.len() >= self.gpu.tuning.ring_len {
            self.retire_oldest()?;
        }
        self.gpu.lease(Purpose::Staging, bytes.next_power_of_two().min(staging_bytes).max(bytes))
    }

    /// Waits until the oldest buffer is mapped again, and returns it to the pool.
    fn retire_oldest(&mut self) -> Result<()> {
        if let Some(oldest) = self.in_flight.pop_front() {
            oldest.wait()?.is_reusable = true;
        }
        Ok(())
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        while !self.in_flight.is_empty() && self.retire_oldest().is_ok() {}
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
