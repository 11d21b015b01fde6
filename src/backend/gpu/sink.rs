//! Where results go: into a matrix on the same device, or to the host a step behind the kernels.

use std::collections::VecDeque;

use faer::MatRef;

use super::{
    Gpu,
    readback::{NonFiniteFlag, Readback},
    rect::Rect,
    region::Region,
    standardize::copy,
};
use crate::{
    Result,
    data::{Arithmetic, CellsMut, Destination, Kind, with_float},
    parallel::split_rows,
};

/// The results that may be on their way at once.
const IN_FLIGHT: usize = 2;

pub(super) struct Sink<'a> {
    gpu: &'a Gpu,
    output: Destination<'a>,
    in_flight: VecDeque<(Readback, Kind, Rect)>,
    pub flag: NonFiniteFlag,
}

/// Runs `produce`, and waits until all that it has put is in `output`.
pub(super) fn fill(
    gpu: &Gpu,
    mut output: Destination<'_>,
    produce: &mut dyn FnMut(&mut Sink<'_>) -> Result<()>,
) -> Result<()> {
    match output {
        Destination::Device(resident) if !resident.gpu().is_same_device(gpu) => {
            resident.write_through_host(|cells| Sink::run(gpu, Destination::Host(cells), produce))
        }
        _ => Sink::run(gpu, output.reborrow(), produce),
    }
}

impl Sink<'_> {
    fn run(
        gpu: &Gpu,
        mut output: Destination<'_>,
        produce: &mut dyn FnMut(&mut Sink<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut sink = Sink {
            gpu,
            output: output.reborrow(),
            in_flight: VecDeque::new(),
            flag: NonFiniteFlag::new(gpu)?,
        };
        produce(&mut sink)?;
        sink.drain_to(0)?;
        sink.flag.check(gpu)
    }

    /// The layout that [`Sink::put`] takes. Short rows are quicker to copy a column at a time.
    pub fn is_column_major(&self) -> bool {
        match &self.output {
            Destination::Host(cells) => {
                cells.as_cells().is_column_major() || cells.as_cells().shape().columns <= 8
            }
            Destination::Device(resident) => resident.is_column_major(),
        }
    }

    /// The output's own memory, if a kernel can write `kind` straight to it.
    pub fn direct(&self, rect: &Rect, kind: Kind) -> Option<Region> {
        match &self.output {
            Destination::Device(resident) if resident.kind() == kind => {
                resident.pieces().bindable(self.gpu, rect)
            }
            _ => None,
        }
    }

    /// Delivers a packed region to `rect` of the output.
    pub fn put(&mut self, result: Region, rect: &Rect) -> Result<()> {
        if let Destination::Device(resident) = &self.output {
            return resident
                .pieces()
                .overlapping(rect)
                .try_for_each(|(within, to)| copy(self.gpu, &result.part(&within), &to, Some(&self.flag)));
        }
        let bytes = result.shape.rows * result.shape.columns * result.kind.bytes();
        self.in_flight.push_back((self.gpu.read_back(&result.lease, bytes)?, result.kind, rect.clone()));
        self.drain_to(IN_FLIGHT)
    }

    fn drain_to(&mut self, count: usize) -> Result<()> {
        let is_column_major = self.is_column_major();
        let Destination::Host(output) = &mut self.output else { return Ok(()) };
        let done = self.in_flight.len().saturating_sub(count);
        self.in_flight.drain(..done).try_for_each(|(readback, kind, rect)| {
            copy_to_host(readback, kind, is_column_major, output.part(rect.rows, rect.columns))
        })
    }
}

fn copy_to_host(readback: Readback, kind: Kind, is_column_major: bool, output: CellsMut<'_>) -> Result<()> {
    let shape = output.as_cells().shape();
    with_float!(Arithmetic::of(kind), T => readback.read(|values: &[T]| {
        let values = match is_column_major {
            true => MatRef::from_column_major_slice(values, shape.rows, shape.columns),
            false => MatRef::from_row_major_slice(values, shape.rows, shape.columns),
        };
        split_rows(output, 0, ((1 << 17) / shape.columns).max(64), &|first_row, output| {
            let rows = output.as_cells().shape().rows;
            output.fill_from(values.subrows(first_row, rows))
        })
    }))
}
