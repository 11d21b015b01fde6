//! Drives `shaders/reduce.wgsl`: any number of partial sums, never more than 16 in one chain.

use bytemuck::{Pod, Zeroable};

use super::{
    Gpu,
    buffers::{Lease, Purpose},
    dispatch::Bindings,
    shader::{Kernel, Operation},
    tiles::{THREADS, Tile},
};
use crate::{
    Result,
    backend::SLAB,
    data::{Arithmetic, steps},
};

const FAN_IN: usize = 16;
/// Enough workgroups to fill the largest GPUs several times over.
pub(super) const GROUPS_TO_FILL: usize = 512;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Params {
    pub len: u32,
    pub partials: u32,
    pub accumulates: u32,
    pub unused: u32,
}

/// The depth for one workgroup: as long as accuracy allows, unless the GPU would stand half empty.
pub(super) fn slab_depth(tile: Tile, depth: usize, tiles: usize) -> usize {
    let longest = SLAB * tile.layers();
    (depth * tiles / GROUPS_TO_FILL).clamp(longest / 16, longest).next_multiple_of(tile.stage)
}

/// A running sum of arrays of `len` values. It carries like a counter in base 16.
pub(super) struct Sum<'a> {
    gpu: &'a Gpu,
    arithmetic: Arithmetic,
    len: usize,
    /// A subtotal, and how many terms it has.
    digits: Vec<Option<(Lease, usize)>>,
}

impl<'a> Sum<'a> {
    pub fn new(gpu: &'a Gpu, arithmetic: Arithmetic, len: usize) -> Self {
        Self { gpu, arithmetic, len, digits: Vec::new() }
    }

    /// Has `write` fill a buffer with `layers` partial sums for each slab of a range of the depth,
    /// as often as it takes to cover all of `depth`, and adds them.
    pub fn add_slabs(
        &mut self,
        depth: usize,
        slab_depth: usize,
        layers: usize,
        write: impl Fn(std::ops::Range<usize>, usize, &Lease) -> Result<()>,
    ) -> Result<()> {
        // f64 can be 64 times slower, and a dispatch of seconds would have the GPU reset.
        let room = self.gpu.scratch_limit() / if self.arithmetic == Arithmetic::F64 { 8 } else { 1 };
        let slabs_at_once = (room / self.bytes(layers)).max(1);
        for depth in steps(0..depth, slabs_at_once * slab_depth) {
            let slabs = depth.len().div_ceil(slab_depth);
            let (mut partials, mut count) =
                (self.gpu.lease(Purpose::Storage, self.bytes(slabs * layers))?, slabs * layers);
            write(depth, slabs, &partials)?;
            while count > 1 {
                let sums = self.gpu.lease(Purpose::Storage, self.bytes(count.div_ceil(FAN_IN)))?;
                self.reduce(&partials, count, &sums, false)?;
                (partials, count) = (sums, count.div_ceil(FAN_IN));
            }
            self.carry(partials)?;
        }
        Ok(())
    }

    /// The total. Something must have been added.
    pub fn finish(mut self) -> Result<Lease> {
        let mut subtotals =
            std::mem::take(&mut self.digits).into_iter().flatten().map(|(subtotal, _)| subtotal);
        let total = subtotals.next().expect("the data has rows and columns");
        subtotals.try_for_each(|subtotal| self.reduce(&subtotal, 1, &total, true))?;
        Ok(total)
    }

    fn carry(&mut self, mut term: Lease) -> Result<()> {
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

    fn bytes(&self, arrays: usize) -> usize {
        arrays * self.len * self.arithmetic.kind().bytes()
    }

    fn reduce(&self, partials: &Lease, count: usize, sums: &Lease, accumulates: bool) -> Result<()> {
        let kernel = Kernel {
            operation: Operation::Reduce,
            element: self.arithmetic.kind(),
            arithmetic: self.arithmetic,
        };
        let params = Params {
            len: self.len as u32,
            partials: count as u32,
            accumulates: accumulates.into(),
            unused: 0,
        };
        let bindings = Bindings {
            input: self.gpu.binding(partials),
            output: self.gpu.binding(sums),
            ..Bindings::default()
        };
        self.gpu.dispatch(kernel, &params, bindings, (self.len * count.div_ceil(FAN_IN)).div_ceil(THREADS))
    }
}
