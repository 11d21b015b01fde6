//! The affine map: Zᵀ·weights + bias, where Z is depth×lanes and the result has a row a lane.

use std::{ops::Range, sync::OnceLock};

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
    data::{Cells, CellsMut, Real, Table, steps},
    memory::check_room,
    parallel::split_rows,
    progress::Monitor,
    standardizer::Standardizer,
};

/// An affine map in the kernels' form.
#[derive(Clone, Debug)]
pub struct PackedMap<T> {
    pub prepared: Prepared<T>,
    pub weights: Panel<T>,
    pub bias: Vec<f64>,
}

/// A model packs its maps on first use, so that transforming a single row allocates nothing.
#[derive(Clone, Debug, Default)]
pub struct PackedMaps {
    pub single: OnceLock<PackedMap<f32>>,
    pub double: OnceLock<PackedMap<f64>>,
}

impl<T: Real> PackedMap<T> {
    pub fn new(standardizers: &[Standardizer], weights: MatRef<'_, f64>, bias: &[f64]) -> Result<Self> {
        let panel_values = weights.nrows() * weights.ncols().next_multiple_of(STRIP);
        check_room(panel_values * size_of::<T>() / size_of::<f64>())?;
        let mut panel = Panel::default();
        panel.load(&Table::new(Cells::F64(weights), None));
        Ok(Self { prepared: Prepared::new(standardizers)?, weights: panel, bias: bias.to_vec() })
    }

    pub fn project(
        &self,
        x: &Table<'_>,
        axis: FeatureAxis,
        monitor: &Monitor,
        output: CellsMut<'_>,
    ) -> Result<()> {
        let (depth, width) = (self.weights.depth(), self.weights.lanes());
        // Panels are long in the direction of the data's memory, for the prefetcher's sake.
        let (panel_depth, panel_values) =
            if x.cells.is_column_major() { (SLAB, 1 << 13) } else { (SLAB / 8, 1 << 16) };
        let panel_lanes =
            (panel_values / depth.min(panel_depth).max(width).max(STRIP)).next_multiple_of(BAND).max(BAND);
        let work_a_lane = depth * (width + 32) + 32 * width;
        let task_lanes = ((1 << 24) / work_a_lane).max(1).next_multiple_of(panel_lanes);
        split_rows(output, 0, task_lanes, &|first_lane, mut output| {
            let (mut packer, mut sums) = (Packer::default(), Vec::new());
            steps(0..output.as_cells().shape().rows, panel_lanes).try_for_each(|rows| {
                let lanes = first_lane + rows.start..first_lane + rows.end;
                monitor.advance(lanes.len() * depth)?;
                let panel = PanelOfLanes { map: self, x, axis, lanes, panel_depth };
                panel.project(&mut packer, &mut sums, output.part(rows, 0..width))
            })
        })
    }
}

struct PanelOfLanes<'a, T> {
    map: &'a PackedMap<T>,
    x: &'a Table<'a>,
    axis: FeatureAxis,
    lanes: Range<usize>,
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
                Operand { first_depth: depth.start, ..Operand::whole(weights) },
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
