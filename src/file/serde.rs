//! Models and options in any of serde's formats.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_bytes::ByteBuf;

use crate::{Backend, Keep, Missing, Model, Pca, Precision, Scaling, backend::Hardware, options::Options};

/// The contents of the model's file: as bytes, or as Base64 in a format for people to read.
impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = self.to_bytes().map_err(ser::Error::custom)?;
        match serializer.is_human_readable() {
            true => serializer.serialize_str(&BASE64_STANDARD.encode(bytes)),
            false => serializer.serialize_bytes(&bytes),
        }
    }
}

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = match deserializer.is_human_readable() {
            true => BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)?,
            false => ByteBuf::deserialize(deserializer)?.into_vec(),
        };
        Self::from_bytes(&bytes).map_err(de::Error::custom)
    }
}

/// The options, by the names that they have in a model's file. Any may be left out.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename = "Pca", default, deny_unknown_fields)]
struct Fields {
    keep: Keep,
    /// `None` leaves the choice to the kind of input.
    scaling: Option<Scaling>,
    ddof: u8,
    whiten: bool,
    whole_spectrum: bool,
    resumable: bool,
    missing: Missing,
    backend: Backend,
    device: String,
    precision: Precision,
    feature_names: Option<Vec<String>>,
}

/// Every option but a progress callback and a GPU handle, which belong to the running program.
impl Serialize for Pca {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Options { keep, ddof, whiten, whole_spectrum, resumable, missing, backend, precision, .. } =
            self.options;
        let fields = Fields {
            scaling: self.options.is_scaling_chosen.then_some(self.options.scaling),
            device: self.hardware.name().to_owned(),
            feature_names: self.options.feature_names.as_deref().map(Vec::from),
            keep,
            ddof,
            whiten,
            whole_spectrum,
            resumable,
            missing,
            backend,
            precision,
        };
        fields.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Pca {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields @ Fields {
            keep,
            scaling,
            ddof,
            whiten,
            whole_spectrum,
            resumable,
            missing,
            backend,
            precision,
            ..
        } = Fields::deserialize(deserializer)?;
        let options = Options {
            scaling: scaling.unwrap_or_default(),
            is_scaling_chosen: scaling.is_some(),
            feature_names: fields.feature_names.map(Into::into),
            ddof,
            whiten,
            whole_spectrum,
            resumable,
            missing,
            backend,
            precision,
            ..Options::new(keep)
        };
        Ok(Self { options, hardware: Hardware::named(&fields.device) })
    }
}
