//! Where results go: into a matrix on the same device, or to the host a few steps behind the kernels.

use std::collections::VecDeque;

use faer::MatRef;

use super::{
    Gpu, commands::Commands, kernels::standardize::copy, readback::Readback, rect::Rect, region::Region,
    resident::Resident, submission::Span,
};
use crate::{
    Error, Result,
    data::{Arithmetic, CellsMut, Destination, Kind, split_rows, with_float},
};

pub(super) struct Sink<'a> {
    commands: &'a Commands<'a>,
    output: Destination<'a>,
    must_be_finite: bool,
    in_flight: VecDeque<Delivery>,
    /// Of the results that have been put since the last submission of any.
    waiting_bytes: usize,
}

/// A result on its way to `rect` of the output.
struct Delivery {
    readback: Readback,
    kind: Kind,
    is_column_major: bool,
    stride: usize,
    rect: Rect,
}

/// Runs `produce`, and waits until all that it has put is in `output`.
pub(super) fn fill(
    commands: &Commands<'_>,
    output: Destination<'_>,
    produce: impl FnOnce(&mut Sink<'_>) -> Result<()>,
) -> Result<()> {
    let run = |mut output: Destination<'_>| {
        let mut sink = Sink::new(commands, output.reborrow());
        produce(&mut sink).and_then(|()| sink.finish())
    };
    match Gpu::holding(output.as_storage()) {
        Some(other) if !other.is_same_device(commands.gpu) => {
            output.on_host(|cells| run(Destination::Host(cells)))
        }
        _ => run(output),
    }
}

impl<'a> Sink<'a> {
    pub fn new(commands: &'a Commands<'a>, output: Destination<'a>) -> Self {
        Self { commands, output, must_be_finite: true, in_flight: VecDeque::new(), waiting_bytes: 0 }
    }

    pub fn allowing_non_finite(self) -> Self {
        Self { must_be_finite: false, ..self }
    }

    /// The layout that suits the output. Short rows are quicker to copy a column at a time.
    pub fn is_column_major(&self) -> bool {
        match &self.output {
            Destination::Host(cells) => {
                cells.as_cells().is_column_major() || cells.as_cells().shape().columns <= 8
            }
            Destination::Device(resident) => resident.is_column_major(),
        }
    }

    /// The output's own memory, if a kernel can write straight to it.
    pub fn direct(&self, rect: &Rect) -> Option<Region> {
        let resident = Resident::of(self.output.as_storage())?;
        resident
            .pieces
            .bindable(self.commands.gpu, rect)
            .filter(|_| resident.kind == self.commands.arithmetic.kind())
    }

    /// Delivers a region that starts its buffer to `rect` of the output.
    pub fn put(&mut self, result: Region, rect: &Rect) -> Result<()> {
        let commands = self.commands;
        if let Some(resident) = Resident::of(self.output.as_storage()) {
            let mut parts = resident.pieces.overlapping(rect);
            return parts.try_for_each(|(within, to)| {
                copy(commands, &result.part(&within), &to, self.must_be_finite)
            });
        }
        let (kind, is_column_major) = (result.kind, result.is_column_major());
        let (lines, stride) =
            (result.shape.in_lines(is_column_major), result.row_stride.max(result.column_stride));
        let bytes = ((lines.rows - 1) * stride + lines.columns) * kind.bytes();
        let readback = commands.read_back(&Span::new(&result.lease, 0, bytes))?;
        self.in_flight.push_back(Delivery { readback, kind, is_column_major, stride, rect: rect.clone() });

        // Small results share a submission. The oldest are copied out while the GPU has later work.
        self.waiting_bytes += bytes;
        if self.waiting_bytes >= commands.gpu.chunk_bytes() / 2 {
            commands.submit()?;
            self.waiting_bytes = 0;
        }
        while self.in_flight.get(1).is_some_and(|next| next.readback.is_followed(commands)) {
            self.deliver_oldest()?;
        }
        Ok(())
    }

    /// Waits until all that was put is in the output.
    pub fn finish(mut self) -> Result<()> {
        if self.in_flight.is_empty() {
            return self.commands.finish();
        }
        self.commands.submit()?;
        (0..self.in_flight.len()).try_for_each(|_| self.deliver_oldest())
    }

    fn deliver_oldest(&mut self) -> Result<()> {
        let (Some(delivery), Destination::Host(output)) = (self.in_flight.pop_front(), &mut self.output)
        else {
            return Ok(());
        };
        delivery.readback.wait(self.commands)?;
        let Rect { rows, columns } = delivery.rect.clone();
        delivery.copy_to(output.part(rows, columns), self.must_be_finite)
    }
}

impl Delivery {
    fn copy_to(self, output: CellsMut<'_>, must_be_finite: bool) -> Result<()> {
        let Self { readback, kind, is_column_major, stride, rect } = self;
        let lines = rect.shape().in_lines(is_column_major);
        with_float!(Arithmetic::of(kind), T => readback.read(|values: &[T]| {
            let values = MatRef::from_column_major_slice_with_stride(values, lines.columns, lines.rows, stride);
            let values = if is_column_major { values } else { values.transpose() };
            split_rows(output, 0, ((1 << 17) / values.ncols()).max(64), &|first_row, output| {
                let rows = output.as_cells().shape().rows;
                match output.fill_from(values.subrows(first_row, rows)) {
                    Err(Error::OutOfRange) if !must_be_finite => Ok(()),
                    copied => copied,
                }
            })
        }))
    }
}
