//! The binary file of a file set, and whether the other two agree with it.

use std::{cmp::Ordering, io::Read, path::Path};

use memmap2::Mmap;

use super::{
    bad,
    format::{HEADER, refuse_other_formats},
};
use crate::{
    Genotypes, Result,
    file::{io_error, open_regular},
};

/// How many variants show whether the last byte of each ends in a person or in padding.
const SAMPLE: usize = 200;

pub struct Bed<'a> {
    path: &'a Path,
    body: Body,
}

struct Body(Mmap);

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.0[HEADER.len()..]
    }
}

impl<'a> Bed<'a> {
    #[allow(unsafe_code, reason = "a file is mapped")]
    pub fn open(path: &'a Path) -> Result<Self> {
        let (file, mut start) = (open_regular(path)?, Vec::new());
        (&file).take(16).read_to_end(&mut start).map_err(io_error(path))?;
        refuse_other_formats(path, &start)?;
        if !start.starts_with(&HEADER) {
            return Err(bad(path, "does not start as a PLINK .bed file does"));
        }
        // SAFETY: nothing here writes to the file, and the documentation asks the same of others.
        let body = Body(unsafe { Mmap::map(&file) }.map_err(io_error(path))?);
        Ok(Self { path, body })
    }

    /// Given how many people the .fam lists, and how many variants the .bim does.
    pub fn into_genotypes(
        self,
        (fam, people): (&Path, usize),
        (bim, variants): (&Path, usize),
    ) -> Result<Genotypes<'static>> {
        let (len, stride) = (self.body.as_ref().len(), people.div_ceil(4));
        let (of_fam, of_bim) =
            (format!("{} lists {people}", fam.display()), format!("{} lists {variants}", bim.display()));
        let by_variants =
            len.is_multiple_of(stride).then(|| format!("{} variants, but {of_bim}", len / stride));
        let by_people = len.checked_div(variants).filter(|&bytes| bytes > 0 && bytes * variants == len);
        let by_people =
            by_people.map(|bytes| format!("{} to {} people, but {of_fam}", 4 * bytes - 3, 4 * bytes));
        let fault = match (by_variants, by_people) {
            _ if len == stride * variants => match self.compare_people(people, variants) {
                Ordering::Equal => return Genotypes::new(self.body, people, variants),
                Ordering::Greater => {
                    format!("has calls for more people than the {people} in {}", fam.display())
                }
                Ordering::Less => format!(
                    "has calls for fewer people than the {people} in {}, unless the last alone has two copies of every \
                     first allele; if so, move that one with `plink2 --indiv-sort`",
                    fam.display()
                ),
            },
            (Some(variants), Some(people)) => format!("has either {variants}, or {people}"),
            (Some(what), None) | (None, Some(what)) => format!("has {what}"),
            (None, None) => format!(
                "has {} bytes, but {people} people and {variants} variants take {}; it may be cut short",
                HEADER.len() + len,
                HEADER.len() + stride * variants
            ),
        };
        Err(bad(self.path, fault))
    }

    /// A .fam with a line too few or too many would shift the ids, and three times in four the size does not show it.
    /// The padding after a variant's last person does, since it is all zeros.
    fn compare_people(&self, people: usize, variants: usize) -> Ordering {
        let (bytes, stride) = (self.body.as_ref(), people.div_ceil(4));
        let bits =
            |person: usize, variant: usize| bytes[variant * stride + person / 4] >> (2 * (person % 4)) & 3;
        let after_the_last =
            (0..variants).step_by(variants.div_ceil(SAMPLE).max(1)).map(|variant| bits(people, variant));
        if !people.is_multiple_of(4) && after_the_last.clone().min() != after_the_last.max() {
            return Ordering::Greater;
        }
        // Zeros are also two copies, which people do have throughout if the other alleles are rare.
        let is_zeros = |person| (0..variants).all(|variant| bits(person, variant) == 0);
        let first_in_last_byte = 4 * (stride - 1);
        let may_be_padding = variants >= SAMPLE && people - 1 > first_in_last_byte && is_zeros(people - 1);
        if may_be_padding && !(0..=first_in_last_byte).any(is_zeros) {
            Ordering::Less
        } else {
            Ordering::Equal
        }
    }
}
