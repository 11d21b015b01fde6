//! The affine map: Zᵀ·weights + bias, where Z is depth×lanes and the result has a row a lane.

use std::ops::Range;

use faer::MatRef;

use super::{
    multiply::{BAND, Operand, Product},
    packer::{Packer, Prepared},
    panel::{Panel, STRIP},
    prefetch::Prefetcher,
    simd::vectorized,
};
use crate::{
    Result,
    backend::{FeatureAxis, SLAB},
    data::{CellsMut, Real, Table, split_rows, steps},
    runtime::Reporter,
    stats::Standardizer,
};

/// The most results of a lane that are summed at once, so that the sums stay in the cache.
const MOST_OUTPUTS: usize = 8 * BAND;
const WORK_A_TASK: usize = 1 << 24;

/// An affine map in the kernels' form.
#[derive(Debug)]
pub struct PackedMap<T> {
    pub prepared: Prepared<T>,
    pub weights: Panel<T>,
    pub bias: Vec<f64>,
}

impl<T: Real> PackedMap<T> {
    pub fn new(standardizers: &[Standardizer], weights: MatRef<'_, f64>, bias: &[f64]) -> Result<Self> {
        Ok(Self {
            prepared: Prepared::new(standardizers)?,
            weights: Panel::of(weights)?,
            bias: bias.to_vec(),
        })
    }

    pub fn project(
        &self,
        x: &Table<'_>,
        axis: FeatureAxis,
        reporter: &Reporter,
        output: CellsMut<'_>,
    ) -> Result<()> {
        let (depth, width) = (self.weights.depth(), self.weights.lanes());
        // Panels are long in the direction of the data's memory, for the prefetcher's sake.
        let (panel_depth, panel_values) =
            if x.cells.is_column_major() { (SLAB, 1 << 13) } else { (SLAB / 8, 1 << 16) };
        let panel_outputs = width.div_ceil(width / MOST_OUTPUTS + 1).max(1).next_multiple_of(STRIP);
        let widest = depth.min(panel_depth).max(width.min(panel_outputs)).max(STRIP);
        let panel_lanes = (panel_values / widest).next_multiple_of(BAND).max(BAND);
        let work_a_lane = depth * (width + 32) + 32 * width;
        let task_lanes = (WORK_A_TASK / work_a_lane).max(1).next_multiple_of(panel_lanes);
        let work_an_output = task_lanes.min(x.shape().columns).max(1) * (depth + 32);
        let task_outputs = (WORK_A_TASK / work_an_output).max(1).next_multiple_of(panel_outputs);

        let task = |first_lane: usize, first_output: usize, mut output: CellsMut<'_>| {
            let (mut packer, mut sums, shape) = (Packer::default(), Vec::new(), output.as_cells().shape());
            for rows in steps(0..shape.rows, panel_lanes) {
                for columns in steps(0..shape.columns, panel_outputs) {
                    let lanes = first_lane + rows.start..first_lane + rows.end;
                    let outputs = first_output + columns.start..first_output + columns.end;
                    // Each output counts for its share of the values read.
                    let share = depth * outputs.end / width - depth * outputs.start / width;
                    reporter.advance(lanes.len() * share)?;
                    let panel = PanelOfLanes { map: self, x, axis, lanes, outputs, panel_depth };
                    panel.project(&mut packer, &mut sums, output.part(rows.clone(), columns))?;
                }
            }
            Ok(())
        };
        split_rows(output, 0, task_lanes, &|first_lane, output| {
            split_rows(output.transposed(), 0, task_outputs, &|first_output, output| {
                task(first_lane, first_output, output.transposed())
            })
        })
    }
}

struct PanelOfLanes<'a, T> {
    map: &'a PackedMap<T>,
    x: &'a Table<'a>,
    axis: FeatureAxis,
    lanes: Range<usize>,
    outputs: Range<usize>,
    panel_depth: usize,
}

impl<T: Real> PanelOfLanes<'_, T> {
    /// For the panel that follows the one at `depth`.
    fn after(&self, depth: &Range<usize>) -> Prefetcher {
        let shape = self.x.shape();
        let (depth, first_lane) =
            if depth.end < shape.rows { (depth.end, self.lanes.start) } else { (0, self.lanes.end) };
        let next = self.x.cells.part(
            depth..shape.rows.min(depth + self.panel_depth),
            first_lane..shape.columns.min(first_lane + self.lanes.len()),
        );
        Prefetcher::new(next, (0, 1))
    }

    fn project(&self, packer: &mut Packer<T>, sums: &mut Vec<f64>, output: CellsMut<'_>) -> Result<()> {
        let PackedMap { prepared, weights, bias } = self.map;
        let bias = &bias[self.outputs.clone()];
        // The kernel's vectors follow the output's memory, unless they would be mostly padding.
        let by_rows = !output.as_cells().is_column_major() && bias.len() > STRIP / 2;
        let (count, len) =
            if by_rows { (self.lanes.len(), bias.len()) } else { (bias.len(), self.lanes.len()) };
        let pitch = len.next_multiple_of(STRIP);
        sums.resize(count * pitch, 0.0);
        vectorized!(_ => for (index, sums) in sums.chunks_exact_mut(pitch).enumerate() {
            if by_rows { sums[..len].copy_from_slice(bias) } else { sums.fill(bias[index]) }
        });

        for depth in steps(0..weights.depth(), self.panel_depth) {
            let first_feature = if self.axis == FeatureAxis::Depth { depth.start } else { self.lanes.start };
            packer.pack(&self.x.part(depth.clone(), self.lanes.clone()), prepared, self.axis, first_feature);
            let (data, weights) = (
                Operand::whole(&packer.panel),
                Operand { panel: weights, lanes: self.outputs.clone(), first_depth: depth.start },
            );
            let (a, b) = if by_rows { (data, weights) } else { (weights, data) };
            Product { a, b, depth: depth.len(), triangular: false }.add_to(
                sums,
                None,
                &mut self.after(&depth),
            );
        }

        let sums = MatRef::from_column_major_slice_with_stride(sums, len, count, pitch);
        vectorized!(_ => output.fill_from(if by_rows { sums.transpose() } else { sums }))
    }
}
