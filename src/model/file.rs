//! Saving and loading a model.

use std::path::Path;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::{Fitted, Model};
use crate::{
    Backend, Convergence, Keep, Missing, Precision, Result, Route, Scaling,
    backend::{Place, gpu::Gpu},
    data::Arithmetic,
    dataset::Sample,
    features::Feature,
    file::{self, require, vector},
    memory::check_room,
    moments::Mean,
    options::Options,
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
    n_rows: u64,
    first_faint: Option<usize>,
    has_faint_noise: bool,
    route: Route,
    arithmetic: Arithmetic,
    gpu: Option<String>,
    cpu_reason: Option<String>,
    convergence: Option<Convergence>,
}

impl Model {
    /// Writes a safetensors file, atomically: after a failure, an earlier file is still whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        file::write(path.as_ref(), &self.to_bytes()?)
    }

    /// Reads what [`Model::save`] wrote. A model that asked for a GPU where there is none now
    /// gets [`Backend::Auto`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&file::read(path.as_ref())?)
    }

    /// The contents of the file that [`Model::save`] writes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (Fitted { sample, features, components, variances, .. }, options) =
            (&*self.fitted, &self.options);
        let header = Header {
            scaling: options.scaling,
            ddof: options.ddof,
            whiten: options.whiten,
            missing: options.missing,
            backend: options.backend,
            precision: options.precision,
            feature_names: self.feature_names().map(Vec::from),
            n_rows: sample.rows,
            first_faint: self.fitted.first_faint,
            has_faint_noise: self.fitted.has_faint_noise,
            route: self.route(),
            arithmetic: self.fitted.arithmetic,
            gpu: (self.backend() == Backend::Gpu).then(|| self.device().into()),
            cpu_reason: self.cpu_reason().map(String::from),
            convergence: self.convergence(),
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
        file::encode(KIND, header, tensors)
    }

    /// The inverse of [`Model::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (header, tensors) = file::decode::<Header>(KIND, bytes)?;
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
        let fitted = Fitted {
            sample,
            features: (0..d)
                .map(|j| Feature {
                    mean: Mean { anchor: mean[j], offset: offset[j] },
                    scale: scale[j],
                    variance: variance[j],
                })
                .collect(),
            components: DMatrix::from_row_slice(k, d, &tensors.get("components", &[k, d])?),
            variances: tensors.get("variances", &[known])?,
            first_faint: header.first_faint,
            has_faint_noise: header.has_faint_noise,
            route: header.route,
            arithmetic: header.arithmetic,
            place: header.gpu.map_or(Place::Cpu { because: header.cpu_reason.map(Into::into) }, |device| {
                Place::Gpu { device }
            }),
            convergence: header.convergence,
        };
        check(&fitted)?;

        let lacks_gpu = header.backend == Backend::Gpu && Gpu::shared().is_err();
        let options = Options {
            scaling: header.scaling,
            ddof: header.ddof,
            whiten: header.whiten,
            missing: header.missing,
            backend: if lacks_gpu { Backend::Auto } else { header.backend },
            precision: header.precision,
            feature_names: header.feature_names.map(Into::into),
            ..Options::new(Keep::Count(k))
        };
        options.check(d).map_err(file::bad)?;
        Ok(Self::assemble(fitted, options))
    }
}

fn check(Fitted { features, components, variances, first_faint, .. }: &Fitted) -> Result<()> {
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
        first_faint.is_none_or(|first| first < components.nrows()),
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
