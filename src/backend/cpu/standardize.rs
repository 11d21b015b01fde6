//! A standardized copy of the data, for callers who ask for one.

use faer::MatRef;

use super::{
    Cpu,
    packer::{Packer, Prepared},
    panel::STRIP,
    simd::vectorized,
};
use crate::{
    Result,
    backend::FeatureAxis,
    data::{CellsMut, Real, Table, split_rows, steps},
    stats::Standardizer,
};

const PANEL_LANES: usize = 32 * STRIP;
const PANEL_DEPTH: usize = 4 * STRIP;

pub fn standardize<T: Real>(
    cpu: &Cpu<'_>,
    standardizers: &[Standardizer],
    output: CellsMut<'_>,
) -> Result<()> {
    let prepared = Prepared::<T>::new(standardizers)?;
    let task_rows = ((1 << 18) / cpu.x.shape().columns).max(1).next_multiple_of(PANEL_DEPTH);
    split_rows(output, 0, task_rows, &|first_row, output| {
        let shape = output.as_cells().shape();
        cpu.reporter.advance(shape.rows * shape.columns)?;
        let x = cpu.x.part(first_row..first_row + shape.rows, 0..shape.columns);
        write_standardized(x, &prepared, output)
    })
}

/// On this thread.
pub fn write_standardized<T: Real>(x: Table<'_>, prepared: &Prepared<T>, output: CellsMut<'_>) -> Result<()> {
    // The lanes follow the output's memory.
    if output.as_cells().is_column_major() {
        by_panels(x.transposed(), prepared, FeatureAxis::Depth, output.transposed())
    } else {
        by_panels(x, prepared, FeatureAxis::Lanes, output)
    }
}

fn by_panels<T: Real>(
    x: Table<'_>,
    prepared: &Prepared<T>,
    axis: FeatureAxis,
    mut output: CellsMut<'_>,
) -> Result<()> {
    let (mut packer, mut rows) = (Packer::default(), Vec::new());
    for lanes in steps(0..x.shape().columns, PANEL_LANES) {
        for depth in steps(0..x.shape().rows, PANEL_DEPTH) {
            let first_feature = if axis == FeatureAxis::Depth { depth.start } else { lanes.start };
            packer.pack(&x.part(depth.clone(), lanes.clone()), prepared, axis, first_feature);
            let pitch = lanes.len().next_multiple_of(STRIP);
            rows.resize(depth.len() * pitch, T::default());
            for lane in (0..pitch).step_by(STRIP) {
                for (row, line) in rows.chunks_exact_mut(pitch).zip(packer.panel.strip(lane)) {
                    row[lane..][..STRIP].copy_from_slice(&line.0);
                }
            }
            let rows = MatRef::from_row_major_slice_with_stride(&rows, depth.len(), lanes.len(), pitch);
            vectorized!(_ => output.part(depth, lanes.clone()).fill_from(rows))?;
        }
    }
    Ok(())
}
