//! Some calls, laid out for the kernel in `lookup.rs`. They still take two bits each.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::super::{
    panel::{Line, Panel, STRIP, transpose},
    prefetch::{CACHE_LINE, prefetch},
    simd::vectorized,
};
use crate::{
    backend::FeatureAxis,
    data::{CALLS_A_WORD, Calls, LOW_BITS, Shape, steps},
};

/// The depths that the kernel takes in one sweep over the lanes.
pub const SWEEP: usize = 2 * CALLS_A_WORD;
/// The people in a square of sixteen words by sixteen variants.
const PEOPLE_A_SQUARE: usize = STRIP * CALLS_A_WORD;

const LANES_A_MASK: usize = u64::BITS as usize;

/// Each word holds one lane's codes at sixteen depths. A row of words covers all the lanes.
#[derive(Default)]
pub struct Codes {
    words: Vec<u32>,
    pub lanes: usize,
    pub depth: usize,
    pitch: usize,
    /// Sixteen variants as they are read, with the words of one along the lanes.
    staged: Panel<u32>,
}

impl Codes {
    /// The variants run along `axis`, and the people along the other. A variant whose entry in `swaps` is set
    /// counts its other allele.
    pub fn load(&mut self, calls: Calls<'_>, swaps: &[bool], axis: FeatureAxis) {
        let Shape { rows: people, columns: variants } = calls.shape();
        let (squares, padded) = (people.div_ceil(PEOPLE_A_SQUARE), variants.next_multiple_of(SWEEP));
        let rows;
        // The odd strip keeps the rows from competing for the same cache sets.
        (self.lanes, self.depth, rows, self.pitch) = match axis {
            FeatureAxis::Lanes => (variants, people, squares * STRIP, padded + STRIP),
            FeatureAxis::Depth => {
                (people, variants, padded / CALLS_A_WORD, squares * PEOPLE_A_SQUARE + STRIP)
            }
        };
        self.words.resize(rows * self.pitch, 0);
        self.staged.reshape(STRIP, squares * STRIP);
        let mut line = vec![0; squares * STRIP];
        vectorized!(simd => for variants in steps(0..padded, STRIP) {
            for (row, variant) in variants.clone().enumerate() {
                // Each variant's calls lie too far from the last one's for the processor to foresee them.
                let ahead = calls.bytes(variant + STRIP);
                ahead.chunks(CACHE_LINE).for_each(|bytes| prefetch(bytes.as_ptr().addr() + bytes.len() - 1));
                prefetch(ahead.as_ptr().addr());
                match swaps.get(variant) {
                    Some(&swaps) => calls.read(variant, swaps, &mut line),
                    None => line.fill(0),
                }
                for (square, &words) in line.as_chunks().0.iter().enumerate() {
                    self.staged.strip_mut(square * STRIP)[row] = Line(words);
                }
            }
            for square in 0..squares {
                self.store(simd, square, variants.start, axis);
            }
        });
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, simd: S, square: usize, first_variant: usize, axis: FeatureAxis) {
        let lines = &mut self.staged.strip_mut(square * STRIP).as_chunks_mut().0[0];
        let (start, step) = match axis {
            FeatureAxis::Lanes => (square * STRIP * self.pitch + first_variant, self.pitch),
            FeatureAxis::Depth => {
                transpose_codes(simd, lines);
                (first_variant / CALLS_A_WORD * self.pitch + square * PEOPLE_A_SQUARE, STRIP)
            }
        };
        let mut floats = [Line::<f32>::default(); STRIP];
        floats.iter_mut().zip(lines).for_each(|(floats, line)| floats.0 = bytemuck::cast(line.0));
        transpose(simd, &mut floats);
        for (row, line) in floats.iter().enumerate() {
            self.words[start + row * step..][..STRIP].copy_from_slice(bytemuck::cast_slice(&line.0));
        }
    }

    /// The words that hold this `depth`.
    #[inline(always)]
    pub fn row(&self, depth: usize) -> &[u32] {
        &self.words[depth / CALLS_A_WORD * self.pitch..][..self.lanes]
    }
}

/// Sees the sixteen words in each lane as 16×16 codes, and transposes those by swapping ever smaller blocks.
#[inline(always)]
fn transpose_codes<S: Simd>(simd: S, lines: &mut [Line<u32>; STRIP]) {
    for lanes in steps(0..STRIP, S::u32s::LEN) {
        let mut words = [S::u32s::splat(simd, 0); STRIP];
        for row in 0..STRIP {
            words[row] = S::u32s::from_slice(simd, &lines[row].0[lanes.clone()]);
        }
        swap_blocks::<S, 8>(&mut words, 0x0000_ffff);
        swap_blocks::<S, 4>(&mut words, 0x00ff_00ff);
        swap_blocks::<S, 2>(&mut words, 0x0f0f_0f0f);
        swap_blocks::<S, 1>(&mut words, 0x3333_3333);
        for row in 0..STRIP {
            words[row].store_slice(&mut lines[row].0[lanes.clone()]);
        }
    }
}

#[inline(always)]
fn swap_blocks<S: Simd, const SIDE: usize>(words: &mut [S::u32s; STRIP], mask: u32) {
    for pair in 0..STRIP / 2 {
        let upper = pair / SIDE * 2 * SIDE + pair % SIDE;
        let differing = ((words[upper] >> (2 * SIDE) as u32) ^ words[upper + SIDE]) & mask;
        words[upper] ^= differing << (2 * SIDE) as u32;
        words[upper + SIDE] ^= differing;
    }
}

/// [`Codes`] whose bytes each hold four calls as a number in base 3. A missing call is a 0 there, and is listed.
#[derive(Default)]
pub struct Tile {
    pub indices: Codes,
    /// By rows of words, and within those by lanes. There is spare room at the end.
    missing: Vec<MissingCall>,
    /// Where each row of words starts in that list, and the last one ends.
    starts: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
pub struct MissingCall {
    pub lane: u16,
    pub depth: u16,
}

impl Tile {
    /// As [`Codes::load`] does.
    pub fn load(&mut self, calls: Calls<'_>, swaps: &[bool], axis: FeatureAxis) {
        self.indices.load(calls, swaps, axis);
        let Self { indices: Codes { words, lanes, depth, pitch, .. }, missing, starts } = self;
        starts.clear();
        starts.push(0);
        let rows = steps(0..depth.next_multiple_of(SWEEP), CALLS_A_WORD).zip(words.chunks_exact_mut(*pitch));
        let mut count = 0;
        vectorized!(simd => for (depths, words) in rows {
            let words = &mut words[..lanes.next_multiple_of(STRIP)];
            for (first_lane, words) in (0..).step_by(LANES_A_MASK).zip(words.chunks_mut(LANES_A_MASK)) {
                if missing.len() < count + LANES_A_MASK * CALLS_A_WORD {
                    missing.resize(2 * (count + LANES_A_MASK * CALLS_A_WORD), MissingCall::default());
                }
                let first = MissingCall { lane: first_lane as u16, depth: depths.start as u16 };
                count += convert(simd, words, first, &mut missing[count..]);
            }
            starts.push(count);
        });
    }

    /// Those in the row of words that holds `depth`, and in these `lanes`, which run to the last.
    #[inline(always)]
    pub fn missing(&self, depth: usize, lanes: &Range<usize>) -> &[MissingCall] {
        let row = &self.missing[self.starts[depth / CALLS_A_WORD]..self.starts[depth / CALLS_A_WORD + 1]];
        &row[row.partition_point(|call| usize::from(call.lane) < lanes.start)..]
    }
}

/// Puts some `words` in base 3, and lists their missing calls, counted on from the `first` call. Returns how many.
#[inline(always)]
fn convert<S: Simd>(simd: S, words: &mut [u32], first: MissingCall, missing: &mut [MissingCall]) -> usize {
    let (width, mut lanes, mut bits) = (S::u32s::LEN, 0, [0; LANES_A_MASK]);
    for (at, (words, bits)) in words.chunks_exact_mut(width).zip(bits.chunks_exact_mut(width)).enumerate() {
        let codes = S::u32s::from_slice(simd, words);
        let absent = codes & (codes >> 1) & LOW_BITS;
        absent.store_slice(bits);
        lanes |= absent.simd_ne(0).to_bitmask() << (at * width);
        let digits = codes ^ absent ^ (absent << 1);
        let pairs = digits - ((digits >> 2) & 0x3333_3333);
        let upper = (pairs >> 4) & 0x0f0f_0f0f;
        (pairs + upper - (upper << 3)).store_slice(words);
    }
    let mut count = 0;
    while lanes != 0 {
        let lane = lanes.trailing_zeros() as usize % LANES_A_MASK;
        let mut bits = bits[lane];
        loop {
            missing[count] = MissingCall {
                lane: first.lane + lane as u16,
                depth: first.depth + bits.trailing_zeros() as u16 / 2,
            };
            (count, bits) = (count + 1, bits & (bits - 1));
            if bits == 0 {
                break;
            }
        }
        lanes &= lanes - 1;
    }
    count
}
