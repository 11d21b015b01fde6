//! A grid over one plane of a plot, in which each square remembers the best lot that a row in it has drawn.

use foldhash::HashMap;

use super::{Coordinates, Plane};

/// The squares within this many standard deviations of 0 are in an array, which is quicker than a map.
const NEAR: usize = 6;

#[derive(Clone, Debug)]
pub struct Squares {
    plane: Plane,
    /// From a coordinate to a number of squares.
    gains: [f64; 2],
    side: usize,
    near: Vec<u32>,
    far: HashMap<[i64; 2], u32>,
}

impl Squares {
    /// `gains` turn coordinates into standard deviations, each of which is cut into this many `steps`.
    pub fn new(plane: Plane, gains: &Coordinates, steps: usize) -> Self {
        let (gains, side) = (plane.map(|axis| gains[axis] * steps as f64), 2 * NEAR * steps);
        Self { plane, gains, side, near: vec![u32::MAX; side * side], far: HashMap::default() }
    }

    /// Whether this `lot` is the lowest so far in the square of a row `at` these coordinates.
    pub fn is_won(&mut self, at: &Coordinates, lot: u32) -> bool {
        let [x, y] = [0, 1].map(|axis| at[self.plane[axis]] * self.gains[axis] + (self.side / 2) as f64);
        let best = match [x, y].iter().all(|place| (0.0..self.side as f64).contains(place)) {
            true => &mut self.near[y as i32 as usize * self.side + x as i32 as usize],
            false => self.far.entry([x.floor() as i64, y.floor() as i64]).or_insert(u32::MAX),
        };
        let is_won = lot <= *best;
        *best = lot.min(*best);
        is_won
    }
}
