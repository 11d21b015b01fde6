//! Drives `shaders/reduce.wgsl`: any number of partial sums, never more than 16 in one chain.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::WORK_A_VALUE;
use crate::{
    Result,
    backend::{
        RUN, SLAB,
        gpu::{
            commands::{Commands, Extent},
            shader::Operation,
            submission::{Bindings, Span},
            tiles::THREADS,
        },
    },
    data::steps,
};

const FAN_IN: usize = 16;
/// Enough workgroups to fill the largest GPUs several times over.
pub const GROUPS_TO_FILL: usize = 512;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    pub len: u32,
    pub partials: u32,
    pub accumulates: u32,
    pub unused: u32,
}

/// How the depth of a product is cut among workgroups.
#[derive(Clone, Copy)]
pub struct Slabs {
    pub depth: usize,
    /// The partial sums that each gives.
    pub layers: usize,
    tiles: usize,
    /// How much of the depth a tile takes at a time, and the operations of all the tiles in one unit of it.
    step: usize,
    work_a_depth: usize,
}

impl Slabs {
    /// As long as accuracy allows, unless the GPU would stand half empty. Each of the `tiles` has
    /// `sums` to a layer, and takes a `step` of the depth at a time.
    pub fn new(depth: usize, tiles: usize, sums: usize, layers: usize, step: usize) -> Self {
        let longest = SLAB * layers;
        let slab =
            (depth * tiles / GROUPS_TO_FILL).clamp(longest / 16, longest).next_multiple_of(step.max(RUN));
        Self { depth: slab, layers, tiles, step, work_a_depth: 2 * tiles * sums }
    }

    /// Of a dispatch over this much of the depth.
    pub fn extent(self, depth: usize) -> Extent {
        let work = depth.next_multiple_of(self.step) * self.work_a_depth;
        Extent { groups: depth.div_ceil(self.depth) * self.tiles, work }
    }
}

/// A running sum of arrays of `len` values. It carries like a counter in base 16.
pub struct Sum<'a> {
    pub commands: &'a Commands<'a>,
    len: usize,
    /// A subtotal, and how many terms it has.
    digits: Vec<Option<(Span, usize)>>,
}

impl<'a> Sum<'a> {
    pub fn new(commands: &'a Commands<'a>, len: usize) -> Self {
        Self { commands, len, digits: Vec::new() }
    }

    /// Has `write` fill a buffer with the partial sums of each slab in a range of the depth, as often
    /// as it takes to cover all of `depth`, and adds them.
    pub fn add_slabs(
        &mut self,
        depth: usize,
        slabs: Slabs,
        write: impl Fn(Range<usize>, Span) -> Result<()>,
    ) -> Result<()> {
        let Commands { gpu, arithmetic, .. } = *self.commands;
        let with_room = gpu.scratch_limit() / (slabs.layers * self.len * arithmetic.kind().bytes());
        let slabs_at_once = with_room.min(gpu.work_limit(arithmetic) / slabs.extent(slabs.depth).work).max(1);
        for depth in steps(0..depth, slabs_at_once * slabs.depth) {
            let mut count = depth.len().div_ceil(slabs.depth) * slabs.layers;
            let mut partials = self.commands.scratch(count * self.len)?;
            write(depth, partials.clone())?;
            while count > 1 {
                let sums = self.commands.scratch(count.div_ceil(FAN_IN) * self.len)?;
                self.reduce(&partials, count, &sums, false)?;
                (partials, count) = (sums, count.div_ceil(FAN_IN));
            }
            self.carry(partials)?;
        }
        Ok(())
    }

    /// The total. Something must have been added.
    pub fn finish(mut self) -> Result<Span> {
        let mut subtotals =
            std::mem::take(&mut self.digits).into_iter().flatten().map(|(subtotal, _)| subtotal);
        let total = subtotals.next().expect("the data has rows and columns");
        subtotals.try_for_each(|subtotal| self.reduce(&subtotal, 1, &total, true))?;
        Ok(total)
    }

    fn carry(&mut self, mut term: Span) -> Result<()> {
        for place in 0..self.digits.len() {
            let Some((subtotal, terms)) = self.digits[place].take() else {
                self.digits[place] = Some((term, 1));
                return Ok(());
            };
            self.reduce(&term, 1, &subtotal, true)?;
            if terms + 1 < FAN_IN {
                self.digits[place] = Some((subtotal, terms + 1));
                return Ok(());
            }
            term = subtotal;
        }
        self.digits.push(Some((term, 1)));
        Ok(())
    }

    fn reduce(&self, partials: &Span, count: usize, sums: &Span, accumulates: bool) -> Result<()> {
        let kernel = self.commands.kernel(Operation::Reduce, self.commands.arithmetic.kind());
        let params = Params {
            len: self.len as u32,
            partials: count as u32,
            accumulates: accumulates.into(),
            unused: 0,
        };
        let bindings =
            Bindings { input: Some(partials.clone()), output: Some(sums.clone()), ..Bindings::default() };
        let groups = (self.len * count.div_ceil(FAN_IN)).div_ceil(THREADS);
        self.commands.dispatch(
            kernel,
            &params,
            bindings,
            Extent { groups, work: self.len * count * WORK_A_VALUE },
        )
    }
}
