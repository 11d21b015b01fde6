//! Saving and loading a model.

use std::path::Path;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::{
    container::{bad, decode, encode, require, vector},
    replacement,
};
use crate::{
    Backend, Keep, Missing, Model, Precision, Result, Scaling,
    backend::{Hardware, Place, gpu::Gpu},
    data::Sample,
    model::{Findings, Outcome},
    options::Options,
    runtime::check_room,
    stats::{Feature, Mean},
};

const KIND: &str = "model";

#[derive(Serialize, Deserialize)]
struct Header {
    scaling: Scaling,
    ddof: u8,
    whiten: bool,
    missing: Missing,
    backend: Backend,
    precision: Precision,
    feature_names: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    alleles: Option<Vec<String>>,
    n_rows: u64,
    #[serde(flatten)]
    place: Place,
    #[serde(flatten)]
    outcome: Outcome,
}

impl Model {
    /// Writes a safetensors file, atomically: after a failure, an earlier file is still whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        replacement::write(path.as_ref(), &self.to_bytes()?)
    }

    /// Reads what [`Model::save`] wrote. A model that asked for a GPU where there is none now
    /// gets [`Backend::Auto`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&replacement::read(path.as_ref())?)
    }

    /// The contents of the file that [`Model::save`] writes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (Findings { sample, features, components, variances, .. }, options) =
            (&*self.findings, &self.options);
        let header = Header {
            scaling: options.scaling,
            ddof: options.ddof,
            whiten: options.whiten,
            missing: options.missing,
            backend: options.backend,
            precision: options.precision,
            feature_names: self.feature_names().map(Vec::from),
            alleles: options.alleles.as_deref().map(Vec::from),
            n_rows: sample.rows,
            place: self.findings.place.clone(),
            outcome: self.findings.outcome,
        };
        check_room(components.len())?;
        let tensors = vec![
            ("components", vec![components.nrows(), components.ncols()], components.transpose().data.into()),
            vector("variances", variances.iter().copied()),
            vector("mean", self.mean()),
            vector("mean_offset", features.iter().map(|feature| feature.mean.offset)),
            vector("scale", self.scale()),
            vector("feature_variances", features.iter().map(|feature| feature.variance)),
            vector("total_weight", [sample.weight]),
        ];
        encode(KIND, header, tensors)
    }

    /// The inverse of [`Model::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (header, tensors) = decode::<Header>(KIND, bytes)?;
        let ([k, d], [known]) = (tensors.shape("components")?, tensors.shape("variances")?);
        let sample = Sample { rows: header.n_rows, weight: tensors.get("total_weight", &[1])?[0] };
        require(sample.rows >= 2 && sample.weight > 1.0, "it was fitted on too little data")?;
        require(
            1 <= k && k <= known && known <= sample.size(d),
            "its numbers of components, variances, rows and columns disagree",
        )?;

        // The tensors, and the model's copy of them.
        check_room(bytes.len() / 4)?;
        let [mean, offset, scale, variance] =
            ["mean", "mean_offset", "scale", "feature_variances"].map(|name| tensors.get(name, &[d]));
        let (mean, offset, scale, variance) = (mean?, offset?, scale?, variance?);
        let feature = |j| Feature {
            mean: Mean { anchor: mean[j], offset: offset[j] },
            scale: scale[j],
            variance: variance[j],
        };
        let findings = Findings {
            sample,
            features: (0..d).map(feature).collect(),
            components: DMatrix::from_row_slice(k, d, &tensors.get("components", &[k, d])?),
            variances: tensors.get("variances", &[known])?,
            place: header.place,
            outcome: header.outcome,
        };
        check(&findings)?;

        let lacks_gpu = header.backend == Backend::Gpu && Gpu::shared().is_err();
        let options = Options {
            scaling: header.scaling,
            ddof: header.ddof,
            whiten: header.whiten,
            missing: header.missing,
            backend: if lacks_gpu { Backend::Auto } else { header.backend },
            precision: header.precision,
            feature_names: header.feature_names.map(Into::into),
            alleles: header.alleles.map(Into::into),
            ..Options::new(Keep::Count(k))
        };
        options.check(d).map_err(bad)?;
        Ok(Self::new(findings, options, &Hardware::default()))
    }
}

fn check(Findings { features, components, variances, outcome, .. }: &Findings) -> Result<()> {
    require(
        features
            .iter()
            .all(|feature| feature.scale.is_normal() && feature.scale > 0.0 && feature.variance >= 0.0),
        "a scale or a variance is not positive",
    )?;
    require(
        variances.is_sorted_by(|a, b| a >= b) && variances.iter().all(|&variance| variance >= 0.0),
        "its variances do not fall from the largest to 0",
    )?;
    let total: f64 = features.iter().map(|feature| feature.variance).sum();
    require(
        total.is_finite() && variances.iter().sum::<f64>() <= 2.0 * total,
        "its components have more variance than its columns",
    )?;
    require(
        outcome.first_faint.is_none_or(|first| first < components.nrows()),
        "its first faint component is not among the kept ones",
    )?;
    // Orthonormal rows, times their transpose, leave any vector as it is.
    let probe = nalgebra::DVector::from_fn(components.nrows(), |i, _| 1.0 + (i as f64).sin() / 2.0);
    let errors = components * components.tr_mul(&probe) - &probe;
    require(
        errors.iter().all(|error| error.abs() <= 1e-6 * probe.norm()),
        "its components are not orthonormal",
    )
}
