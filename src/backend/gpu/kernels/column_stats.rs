//! Drives `shaders/column_stats.wgsl`, and merges its records in f64.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::{WORK_A_VALUE, reduce::GROUPS_TO_FILL};
use crate::{
    Result,
    backend::{
        RUN, SLAB,
        gpu::{
            commands::{Commands, Extent},
            readback::Readback,
            region::{Operand, Region},
            shader::Operation,
            submission::{Bindings, Span},
            tiles::THREADS,
        },
    },
    data::{Arithmetic, Real, heaviest, steps, total_weight, with_float},
    runtime::tree_reduce,
    stats::{Column, ColumnStats, Mean, reciprocal},
};

/// The fields of a `Record` in the shader, each for four columns.
const FIELDS: usize = 6;
/// Merging this many columns of slabs takes longer than waking a thread.
const COLUMNS_A_TASK: usize = 4096;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    pub x: Operand,
    pub quads: u32,
    pub slab_depth: u32,
    pub sample_step: u32,
    pub unused: u32,
}

/// How the first sweep finds its anchor.
#[derive(Clone, Copy)]
pub enum Anchor {
    /// From a 16th of the rows. The mean is still that of all of them, but the sum of squares may
    /// be poor, and a far outlier may overflow.
    Sampled,
    Exact,
}

/// A chunk's statistics on their way to the host.
pub struct PendingStats {
    arithmetic: Arithmetic,
    columns: usize,
    /// The total weight of each, and its largest.
    slabs: Vec<(f64, f64)>,
    records: Readback,
}

/// The weights as shares of their slab's largest, and then where in each slab that is.
fn upload_weights(commands: &Commands<'_>, weights: &[f64], slab_depth: usize) -> Result<Span> {
    let slabs = weights.chunks(slab_depth);
    let shares = slabs.clone().flat_map(|slab| {
        let factor = reciprocal(heaviest(slab).1);
        slab.iter().map(move |weight| weight * factor)
    });
    commands.upload_reals(shares.chain(slabs.map(|slab| heaviest(slab).0 as f64)))
}

impl PendingStats {
    pub fn start(
        commands: &Commands<'_>,
        chunk: &Region,
        weights: Option<&[f64]>,
        anchor: Anchor,
    ) -> Result<Self> {
        let shape = chunk.shape;
        let all_quads = shape.columns.div_ceil(4);
        let quads = all_quads.next_power_of_two().min(if chunk.is_column_major() { 8 } else { 16 });
        let (team, groups_a_slab) = (THREADS / quads, all_quads.div_ceil(quads));
        let slab_depth = (shape.rows * groups_a_slab / GROUPS_TO_FILL)
            .clamp(team * RUN, team * SLAB)
            .next_multiple_of(team);
        let slabs = shape.rows.div_ceil(slab_depth);
        let records = commands.scratch(slabs * all_quads * FIELDS * 4)?;

        let (bindings, mut x) = chunk.bind_input(commands.gpu);
        let row_factors = weights.map(|weights| upload_weights(commands, weights, slab_depth)).transpose()?;
        if weights.is_some() {
            x.first_row_factor = 0;
        }
        let sample_step = match anchor {
            Anchor::Sampled if weights.is_none() => 16,
            _ => 1,
        };
        let params = Params { x, quads: quads as u32, slab_depth: slab_depth as u32, sample_step, unused: 0 };
        let bindings = Bindings { row_factors, output: Some(records.clone()), ..bindings };
        let extent = Extent { groups: slabs * groups_a_slab, work: shape.padded_len() * WORK_A_VALUE };
        commands.dispatch(commands.kernel(Operation::ColumnStats, chunk.kind), &params, bindings, extent)?;
        let weigh = |rows: Range<usize>| {
            weights.map_or((rows.len() as f64, 1.0), |weights| {
                (total_weight(&weights[rows.clone()]), heaviest(&weights[rows]).1)
            })
        };
        let slabs = steps(0..shape.rows, slab_depth).map(weigh).collect();
        let records = commands.read_back(&records)?;
        Ok(Self { arithmetic: commands.arithmetic, columns: shape.columns, slabs, records })
    }

    pub fn is_followed(&self, commands: &Commands<'_>) -> bool {
        self.records.is_followed(commands)
    }

    pub fn read(self, commands: &Commands<'_>) -> Result<ColumnStats> {
        self.records.wait(commands)?;
        with_float!(self.arithmetic, T => self.read_as::<T>())
    }

    fn read_as<T: Real>(self) -> Result<ColumnStats> {
        let Self { columns, slabs, records, .. } = self;
        records.read(|values: &[T]| {
            let records = values.as_chunks::<4>().0.as_chunks::<FIELDS>().0;
            let merged = |range: Range<usize>| {
                let (mut stats, mut slab) = (ColumnStats::empty(columns), ColumnStats::empty(columns));
                for index in range.filter(|&index| slabs[index].0 > 0.0) {
                    decode(&records[index * columns.div_ceil(4)..], slabs[index], &mut slab);
                    stats.merge(&slab);
                }
                stats
            };
            let slabs_a_task = COLUMNS_A_TASK.div_ceil(columns).max(2);
            Ok(tree_reduce(0..slabs.len(), slabs_a_task, true, &merged, &|stats, more| stats.merge(&more)))
        })
    }
}

/// Sets `stats` from the records of one slab, which has this total and largest weight.
fn decode<T: Real>(records: &[[[T; 4]; FIELDS]], (weight, largest): (f64, f64), stats: &mut ColumnStats) {
    stats.summary.weight = weight;
    for (j, (column, centred_squares)) in stats.summary.columns.iter_mut().zip(&mut stats.squares).enumerate()
    {
        let [scale, anchor, sum, squares, min, max] =
            records[j / 4].map(|field| field[j % 4].to_real::<f64>());
        let (offset, unit) = (sum * largest / weight, scale.recip());
        *column = Column { mean: Mean::new(anchor * unit, offset * unit), min, max };
        *centred_squares = (squares - sum * offset).max(0.0) * largest * unit * unit;
    }
}
