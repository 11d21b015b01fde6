//! The binary file of a file set, and whether the other two agree with it.

use std::{io::Read, path::Path};

use memmap2::Mmap;

use super::{MAGIC, bad};
use crate::{
    Genotypes, Result,
    file::{io_error, open_regular},
};

/// The third byte of a file that holds one variant after another.
const BY_VARIANTS: u8 = 1;
const HEADER_LEN: usize = MAGIC.len() + 1;
/// How many variants show whether the last byte of each ends in a person or in padding.
const SAMPLE: usize = 200;

pub struct Bed<'a> {
    path: &'a Path,
    body: Body,
}

struct Body(Mmap);

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.0[HEADER_LEN..]
    }
}

impl<'a> Bed<'a> {
    #[allow(unsafe_code, reason = "a file is mapped")]
    pub fn open(path: &'a Path) -> Result<Self> {
        let (file, mut header) = (open_regular(path)?, Vec::new());
        (&file).take(HEADER_LEN as u64).read_to_end(&mut header).map_err(io_error(path))?;
        let source = match header.strip_prefix(&MAGIC) {
            Some([BY_VARIANTS]) => {
                // SAFETY: nothing here writes to the file, and the documentation asks the same of others.
                let body = Body(unsafe { Mmap::map(&file) }.map_err(io_error(path))?);
                return Ok(Self { path, body });
            }
            Some([0]) => format!("--bfile {}", path.with_extension("").display()),
            Some([_]) => format!("--pfile {}", path.with_extension("").display()),
            _ => match path.to_string_lossy().to_lowercase().trim_end_matches(".gz").rsplit('.').next() {
                Some(format @ ("vcf" | "bcf")) => format!("--{format} {}", path.display()),
                _ => return Err(bad(path, "does not start as a PLINK .bed file does")),
            },
        };
        Err(bad(
            path,
            format!(
                "is in another format; convert it with `plink2 {source} --max-alleles 2 --make-bed --out cohort`"
            ),
        ))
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
            _ if len == stride * variants => match self.miscount(people, variants) {
                None => return Genotypes::new(self.body, people, variants),
                Some(more_or_fewer) => {
                    format!("has calls for {more_or_fewer} people than the {people} in {}", fam.display())
                }
            },
            (Some(variants), Some(people)) => format!("has either {variants}, or {people}"),
            (Some(what), None) | (None, Some(what)) => format!("has {what}"),
            (None, None) => format!(
                "has {} bytes, but {people} people and {variants} variants take {}; it may be cut short",
                HEADER_LEN + len,
                HEADER_LEN + stride * variants
            ),
        };
        Err(bad(self.path, fault))
    }

    /// A .fam with a line too few or too many would shift the ids, and three times in four the size does not show it.
    /// The padding after a variant's last person does, since it is all zeros.
    fn miscount(&self, people: usize, variants: usize) -> Option<&'static str> {
        let (bytes, stride) = (self.body.as_ref(), people.div_ceil(4));
        let sample = (0..variants).step_by(variants.div_ceil(SAMPLE).max(1));
        let bits_of = |person: usize| {
            sample.clone().map(move |at| bytes[at * stride + person / 4] >> (2 * (person % 4)) & 3)
        };
        let varies = |person| bits_of(person).min() != bits_of(person).max();
        if !people.is_multiple_of(4) && varies(people) {
            return Some("more");
        }
        let may_be_padding = people % 4 != 1 && variants >= SAMPLE && (0..people).any(varies);
        (may_be_padding && bits_of(people - 1).all(|bits| bits == 0)).then_some("fewer")
    }
}
