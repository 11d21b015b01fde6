//! Telling a .bed file from the other files of genotypes.

use std::path::Path;

use super::bad;
use crate::Result;

/// How a .bed file starts. The third byte says that it holds one variant after another.
pub const HEADER: [u8; 3] = [0x6c, 0x1b, 1];
const GZIP: [u8; 2] = [0x1f, 0x8b];

/// Fails if a file that has this `start` holds genotypes in another format, and names the plink2 command that converts it.
pub fn refuse_other_formats(path: &Path, start: &[u8]) -> Result<()> {
    let name = path.to_string_lossy().to_lowercase();
    let is_packed =
        |extensions: &[&str]| start.starts_with(&GZIP) && extensions.iter().any(|end| name.ends_with(end));
    let is_vcf = start.starts_with(b"##fileformat=VCF") || start.starts_with(b"#CHROM\tPOS\tID\t");
    let (format, flag, source) = match start.strip_prefix(&HEADER[..2]) {
        Some([0, ..]) => ("an old .bed", "bfile", path.with_extension("")),
        Some([2..=u8::MAX, ..]) => ("a .pgen", "pfile", path.with_extension("")),
        _ if is_vcf || is_packed(&[".vcf.gz", ".vcf.bgz"]) => ("a VCF", "vcf", path.into()),
        _ if start.starts_with(b"BCF\x02") || is_packed(&[".bcf"]) => ("a BCF", "bcf", path.into()),
        _ => return Ok(()),
    };
    let command = format!("plink2 --{flag} {} --max-alleles 2 --make-bed --out cohort", source.display());
    Err(bad(path, format!("is {format} file; convert it with `{command}`")))
}
