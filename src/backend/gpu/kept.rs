//! Uploaded chunks that a later pass can reuse. Whether one is kept changes no result.

use std::cell::{Cell, RefCell};

use super::{
    rect::Rect,
    region::{Pieces, Region},
};

pub(super) struct Kept {
    pub pieces: RefCell<Pieces>,
    /// How many more bytes may join them.
    pub room: Cell<usize>,
}

impl Kept {
    pub fn offer(&self, rect: &Rect, region: &Region) {
        if let Some(left) = self.room.get().checked_sub(region.lease.size() as usize) {
            self.room.set(left);
            self.pieces.borrow_mut().push(rect.clone(), region.clone());
        }
    }

    /// Returns whether there was one. No more are kept from now on.
    pub fn give_up_one(&self) -> bool {
        self.room.set(0);
        self.pieces.borrow_mut().remove_first()
    }

    pub fn give_up_all(&self) {
        while self.give_up_one() {}
    }
}
