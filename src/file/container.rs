//! What all our files are: f64 tensors in safetensors, under a JSON header with a checksum.

use std::{collections::HashMap, ops::Range};

use safetensors::{
    Dtype, SafeTensors,
    tensor::{Metadata, TensorInfo, TensorView},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Error, Result, runtime::check_room};

const VERSION: u64 = 2;
/// How the header's key for the checksum stands in the file, where it is a string within a string.
const CHECKSUM_KEY: &[u8] = br#"\"crc32\":\""#;
/// The checksum is that of the whole file, with these in place of its own digits.
const BLANK_CHECKSUM: &str = "00000000";
/// The entry of the safetensors metadata that holds the header.
const KEY: &str = "wgpca";

#[derive(Serialize, Deserialize)]
struct Label {
    kind: String,
    version: u64,
}

#[derive(Serialize)]
struct Labelled<H> {
    #[serde(flatten)]
    label: Label,
    crc32: &'static str,
    #[serde(flatten)]
    header: H,
}

/// A name, a shape, and the values with the last index running fastest.
pub(crate) type Tensor = (&'static str, Vec<usize>, Vec<f64>);

pub(crate) fn vector(name: &'static str, values: impl IntoIterator<Item = f64>) -> Tensor {
    let values: Vec<f64> = values.into_iter().collect();
    (name, vec![values.len()], values)
}

pub(crate) fn encode(kind: &str, header: impl Serialize, mut tensors: Vec<Tensor>) -> Result<Vec<u8>> {
    let label = Label { kind: kind.into(), version: VERSION };
    let header = serde_json::to_string(&Labelled { label, crc32: BLANK_CHECKSUM, header }).map_err(bad)?;
    tensors
        .iter_mut()
        .flat_map(|tensor| &mut tensor.2)
        .for_each(|value| *value = f64::from_bits(value.to_bits().to_le()));
    let views = tensors.iter().map(|(name, shape, values)| {
        Ok((name, TensorView::new(Dtype::F64, shape.clone(), bytemuck::cast_slice(values))?))
    });
    let views: Vec<_> = views.collect::<Result<_, safetensors::SafeTensorError>>().map_err(bad)?;
    check_room(tensors.iter().map(|tensor| tensor.2.len()).sum())?;
    let mut bytes =
        safetensors::serialize(views, Some(HashMap::from([(KEY.into(), header)]))).map_err(|error| {
            match error {
                safetensors::SafeTensorError::HeaderTooLarge => {
                    Error::Unsupported("saving feature names that take over 100 MB")
                }
                _ => bad(error),
            }
        })?;
    let (place, digits) = checksum(&bytes)?;
    bytes[place].copy_from_slice(digits.as_bytes());
    Ok(bytes)
}

/// Where the file has its checksum, and what that should be.
fn checksum(bytes: &[u8]) -> Result<(Range<usize>, String)> {
    let field = bytes
        .windows(CHECKSUM_KEY.len() + BLANK_CHECKSUM.len())
        .position(|field| field.starts_with(CHECKSUM_KEY));
    let start = field.ok_or_else(|| bad("it lacks its checksum"))? + CHECKSUM_KEY.len();
    let (place, mut hasher) = (start..start + BLANK_CHECKSUM.len(), crc32fast::Hasher::new());
    [&bytes[..start], BLANK_CHECKSUM.as_bytes(), &bytes[place.end..]]
        .iter()
        .for_each(|part| hasher.update(part));
    Ok((place, format!("{:08x}", hasher.finalize())))
}

pub(crate) struct Tensors<'a> {
    metadata: Metadata,
    data: &'a [u8],
}

pub(crate) fn decode<'a, H: DeserializeOwned>(kind: &str, bytes: &'a [u8]) -> Result<(H, Tensors<'a>)> {
    // This also checks that the tensors fill the rest of the file exactly.
    let (len, metadata) = SafeTensors::read_metadata(bytes)
        .map_err(|error| bad(format!("it is cut short, or not safetensors ({error})")))?;
    let json = metadata
        .metadata()
        .as_ref()
        .and_then(|entries| entries.get(KEY))
        .ok_or_else(|| bad("wgpca did not write it"))?;
    // A newer header may not parse, so its version is read first.
    let Label { kind: found, version } = serde_json::from_str(json).map_err(bad)?;
    if version > VERSION {
        return Err(Error::NewerFile { found: version, known: VERSION });
    }
    require(version > 0, "its version is 0")?;
    if version > 1 {
        let (place, digits) = checksum(bytes)?;
        require(bytes[place] == *digits.as_bytes(), "its checksum does not match its contents")?;
    }
    require(found == kind, format_args!("it holds a {found}, not a {kind}"))?;
    let header = serde_json::from_str(json).map_err(bad)?;
    Ok((header, Tensors { metadata, data: &bytes[size_of::<u64>() + len..] }))
}

impl Tensors<'_> {
    fn info(&self, name: &str) -> Result<&TensorInfo> {
        self.metadata.info(name).ok_or_else(|| bad(format!("it lacks `{name}`")))
    }

    pub fn shape<const RANK: usize>(&self, name: &str) -> Result<[usize; RANK]> {
        self.info(name)?.shape[..]
            .try_into()
            .map_err(|_| bad(format!("`{name}` must have {RANK} dimensions")))
    }

    /// The values of a tensor, which must have this shape and be finite.
    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Vec<f64>> {
        let values = self.get_with_holes(name, shape)?;
        let are_finite = values.iter().fold(true, |all, value| all & value.is_finite());
        require(are_finite, format_args!("`{name}` holds a NaN or an infinity")).map(|()| values)
    }

    pub fn get_with_holes(&self, name: &str, shape: &[usize]) -> Result<Vec<f64>> {
        let TensorInfo { dtype, shape: found, data_offsets: (start, end) } = self.info(name)?;
        require(
            *dtype == Dtype::F64 && found == shape,
            format_args!("`{name}` must be F64 with the shape {shape:?}"),
        )?;
        let words = self.data[*start..*end].as_chunks().0;
        check_room(words.len())?;
        Ok(words.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect())
    }
}

pub(crate) fn bad(why: impl ToString) -> Error {
    Error::BadFile(why.to_string())
}

pub(crate) fn require(holds: bool, otherwise: impl ToString) -> Result<()> {
    holds.ok_or_else(|| bad(otherwise))
}
