//! Running out of memory as an error, where Rust would abort.

use crate::{Error, Result};

/// Less than this is not worth asking for: a process that lacks it is lost anyway.
const LEAST_BYTES: usize = 1 << 20;

/// Asks for the room that a step is about to take, in f64 values, and gives it back untouched.
pub fn check_room(values: usize) -> Result<()> {
    let (bytes, mut room) = (values.saturating_mul(size_of::<f64>()), Vec::<u8>::new());
    if bytes >= LEAST_BYTES {
        room.try_reserve_exact(bytes).map_err(|_| Error::OutOfMemory { rows: values, columns: 1 })?;
        // An allocation that nothing uses may be optimized away.
        std::hint::black_box(&room);
    }
    Ok(())
}
