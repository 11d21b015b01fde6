//! linfa's traits, so that [`Pca`] and [`Model`] can stand in for its PCA.

use linfa::{
    DatasetBase,
    traits::{Fit, PredictInplace, Transformer},
};
use linfa_ndarray::{Array2, ArrayBase, Data, Ix2};

use crate::{
    Error, Float, Input, Missing, Model, Pca, Result,
    data::{Readable, Storage},
};

type Dataset<S, T> = DatasetBase<ArrayBase<S, Ix2>, T>;

/// Its records. As in linfa's own PCA, its weights play no part.
impl<F: Float, S: Data<Elem = F>, T> Input for Dataset<S, T> {
    type Element = F;
    type Matrix = Array2<F>;
}

impl<F: Float, S: Data<Elem = F>, T> Readable for Dataset<S, T> {
    fn storage(&self) -> Storage<'_> {
        self.records.storage()
    }
}

impl<F: Float, S: Data<Elem = F>, T> Fit<ArrayBase<S, Ix2>, T, Error> for Pca {
    type Object = Model;

    fn fit(&self, dataset: &Dataset<S, T>) -> Result<Model> {
        Pca::fit(self, dataset)
    }
}

/// A row with a NaN that the model does not fill gets NaN for scores, as in linfa's own PCA.
///
/// # Panics
///
/// Where [`Model::transform`] returns any other error, since linfa's traits cannot.
impl<F: Float, S: Data<Elem = F>> PredictInplace<ArrayBase<S, Ix2>, Array2<F>> for Model {
    fn predict_inplace(&self, records: &ArrayBase<S, Ix2>, scores: &mut Array2<F>) {
        let written = match self.transform_into(records, scores) {
            Err(Error::NotFinite { value, .. }) if value.is_nan() => {
                let mut dropping = self.clone();
                dropping.options.missing = Missing::Drop;
                dropping.transform_into(records, scores)
            }
            written => written,
        };
        written.unwrap_or_else(|error| panic!("{error}"));
    }

    fn default_target(&self, records: &ArrayBase<S, Ix2>) -> Array2<F> {
        Array2::default((records.nrows(), self.n_components()))
    }
}

/// The scores replace the records, as [`PredictInplace`] finds them. Call it as
/// `Transformer::transform(&model, dataset)`, since [`Model::transform`] has the same name.
impl<F: Float, S: Data<Elem = F>, T> Transformer<Dataset<S, T>, DatasetBase<Array2<F>, T>> for Model {
    fn transform(&self, dataset: Dataset<S, T>) -> DatasetBase<Array2<F>, T> {
        let mut scores = self.default_target(&dataset.records);
        self.predict_inplace(&dataset.records, &mut scores);
        DatasetBase::new(scores, dataset.targets).with_weights(dataset.weights)
    }
}

impl From<linfa::Error> for Error {
    fn from(error: linfa::Error) -> Self {
        Self::Linfa(error.to_string())
    }
}
