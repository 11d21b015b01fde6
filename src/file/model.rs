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
    model::{Findings, Outcome, is_orthonormal},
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
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    edited: bool,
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
        let (Findings { sample, components, variances, .. }, options) = (&*self.findings, &self.options);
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
            edited: self.is_edited(),
            place: self.findings.place.clone(),
            outcome: self.findings.outcome,
        };
        check_room(components.len())?;
        let mut tensors = vec![
            ("components", vec![components.nrows(), components.ncols()], components.transpose().data.into()),
            vector("variances", variances.iter().copied()),
            vector("mean", self.mean()),
            vector("mean_offset", self.mean_offset()),
            vector("scale", self.scale()),
            vector("feature_variances", self.feature_variances()),
            vector("total_weight", [sample.weight]),
        ];
        tensors.extend(self.is_edited().then(|| vector("noise_variance", [self.noise_variance()])));
        encode(KIND, header, tensors)
    }

    /// The inverse of [`Model::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (header, tensors) = decode::<Header>(KIND, bytes)?;
        let ([k, d], [known]) = (tensors.shape("components")?, tensors.shape("variances")?);
        // The tensors, and the model's copy of them.
        check_room(bytes.len() / 4)?;
        // Some things may be unknown of an edited model.
        let statistic = |name, len| match header.edited {
            true => tensors.get_with_holes(name, &[len]),
            false => tensors.get(name, &[len]),
        };
        let [mean, offset, scale] = ["mean", "mean_offset", "scale"].map(|name| tensors.get(name, &[d]));
        let (mean, offset, scale, variance) = (mean?, offset?, scale?, statistic("feature_variances", d)?);
        let feature = |j| Feature {
            mean: Mean { anchor: mean[j], offset: offset[j] },
            scale: scale[j],
            variance: variance[j],
        };
        require(k >= 1 && k <= known, "it has no component, or fewer variances than components")?;
        let mut findings = Findings {
            sample: Sample { rows: header.n_rows, weight: statistic("total_weight", 1)?[0] },
            features: (0..d).map(feature).collect(),
            components: DMatrix::from_row_slice(k, d, &tensors.get("components", &[k, d])?),
            variances: statistic("variances", known)?,
            place: header.place,
            outcome: header.outcome,
            edit: None,
        };
        require(
            header.outcome.first_faint.is_none_or(|first| first < k),
            "its first faint component is not among the kept ones",
        )?;
        match header.edited {
            true => findings = as_edited(findings, statistic("noise_variance", 1)?[0]).map_err(bad)?,
            false => check_fit(&findings)?,
        }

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

fn as_edited(read: Findings, noise_variance: f64) -> Result<Findings> {
    let parts = read.parts(&read.variances, noise_variance);
    Ok(Findings { place: read.place, outcome: read.outcome, ..Findings::of_parts(parts, &read.features)? })
}

fn check_fit(Findings { sample, features, components, variances, .. }: &Findings) -> Result<()> {
    require(sample.rows >= 2 && sample.weight > 1.0, "it was fitted on too little data")?;
    require(
        variances.len() <= sample.size(features.len()),
        "its numbers of variances, rows and columns disagree",
    )?;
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
    require(is_orthonormal(components, 1e-6), "its components are not orthonormal")
}
