//! The parquet crate builds a schema by recursion, so a deep one overflows the stack, which cannot be
//! caught. This walks the footer first, in Thrift's compact protocol.

use anyhow::{Context, Result, ensure};

use super::guard::DAMAGED;

const DEEPEST_SCHEMA: usize = 100;
/// Of Thrift's own structures, which describe a schema as a flat list.
const DEEPEST_VALUE: u8 = 64;
const SCHEMA_FIELD: i64 = 2;
const CHILD_COUNT_FIELD: i64 = 5;

pub fn check(file: &[u8]) -> Result<()> {
    let depth = footer(file).and_then(|footer| Thrift(footer).schema_depth()).context(DAMAGED)?;
    ensure!(depth <= DEEPEST_SCHEMA, "its schema is nested deeper than the limit of {DEEPEST_SCHEMA} levels");
    Ok(())
}

fn footer(file: &[u8]) -> Option<&[u8]> {
    let (rest, len) = file.strip_suffix(b"PAR1")?.split_last_chunk()?;
    Some(&rest[rest.len().checked_sub(u32::from_le_bytes(*len) as usize)?..])
}

/// The bytes that are left. Each method gives `None` if they are damaged.
struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    fn schema_depth(&mut self) -> Option<usize> {
        let mut id = 0;
        loop {
            match self.field(&mut id)? {
                _ if id == SCHEMA_FIELD => break,
                kind => self.skip(kind, 0)?,
            }
        }
        // For each open group, the children that are still to come.
        let (mut groups, mut deepest) = (Vec::<i64>::new(), 0);
        for _ in 0..self.list()?.1 {
            while groups.pop_if(|left| *left == 0).is_some() {}
            groups.last_mut().into_iter().for_each(|left| *left -= 1);
            deepest = deepest.max(groups.len());
            groups.extend(Some(self.child_count()?).filter(|&count| count > 0));
        }
        Some(deepest)
    }

    fn child_count(&mut self) -> Option<i64> {
        let (mut id, mut count) = (0, 0);
        while let kind @ 1.. = self.field(&mut id)? {
            match id {
                CHILD_COUNT_FIELD => count = self.signed()?,
                _ => self.skip(kind, 0)?,
            }
        }
        Some(count)
    }

    /// The kind of a structure's next field, or 0 at its end. `id` goes from the last field's to this one's.
    fn field(&mut self, id: &mut i64) -> Option<u8> {
        let (step, kind) = self.halves()?;
        if kind != 0 {
            *id = if step == 0 { self.signed()? } else { id.checked_add(step.into())? };
        }
        Some(kind)
    }

    /// The kind and the count of a list's elements.
    fn list(&mut self) -> Option<(u8, u64)> {
        let (count, kind) = self.halves()?;
        // In a list, a boolean takes a byte.
        Some((kind.max(3), if count == 15 { self.unsigned()? } else { count.into() }))
    }

    fn skip(&mut self, kind: u8, depth: u8) -> Option<()> {
        let len = match kind {
            _ if depth > DEEPEST_VALUE => return None,
            1 | 2 => 0,
            3 => 1,
            4..=6 => return self.unsigned().map(drop),
            7 => 8,
            8 => self.unsigned()?.try_into().ok()?,
            9 | 10 => {
                let (kind, count) = self.list()?;
                return (0..count).try_for_each(|_| self.skip(kind, depth + 1));
            }
            12 => {
                while let kind @ 1.. = self.field(&mut 0)? {
                    self.skip(kind, depth + 1)?;
                }
                0
            }
            _ => return None,
        };
        self.0.split_off(..len).map(drop)
    }

    fn halves(&mut self) -> Option<(u8, u8)> {
        self.0.split_off_first().map(|byte| (byte >> 4, byte & 15))
    }

    fn unsigned(&mut self) -> Option<u64> {
        let len = 1 + self.0.iter().take(10).position(|&byte| byte < 0x80)?;
        Some(self.0.split_off(..len)?.iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
    }

    fn signed(&mut self) -> Option<i64> {
        self.unsigned().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }
}
