//! T², Q and the rebuilt rows of data on the device, in one pass that downloads only those.

use super::{OnGpu, affine::most_lanes};
use crate::{
    Result,
    backend::{
        AffineMap, Basis, FeatureAxis,
        gpu::{
            kernels::{
                project::{Product, Weights},
                squares::{self, squares},
            },
            rect::{Axis, Rect},
            sink::Sink,
        },
    },
    data::{Arithmetic, CellsMut, Destination},
    runtime::{check_room, mat_from_fn, zero_mat},
    stats::Standardizer,
};

impl OnGpu<'_> {
    /// T² and Q for each row, and if wanted the rows as an inverse map has `rebuilt` them. `None` if the device cannot
    /// hold the model, or lacks the arithmetic.
    pub(crate) fn residuals(
        mut self,
        arithmetic: Arithmetic,
        model: &Basis<'_>,
        forward: &AffineMap,
        mut rebuilt: Option<(&AffineMap, CellsMut<'_>)>,
    ) -> Result<Option<[Vec<f64>; 2]>> {
        let ((columns, k), rows) = (forward.weights.shape(), self.chunks.shape().rows);
        let model_bytes = (columns + 4) * (k + 4) * arithmetic.kind().bytes();
        if !self.device().can_do(arithmetic) || model_bytes > self.device().binding_limit() {
            return Ok(None);
        }
        self.prepare(arithmetic)?;
        let commands = &self.commands()?;
        let whiten = |gain| Standardizer { gain, ..Standardizer::IDENTITY };
        let to_residual = |j: usize| Standardizer {
            mean: model.features[j].mean,
            gain: model.residual_unit(j) / model.features[j].scale,
        };
        let explain = mat_from_fn(k, columns, |c, j| match c < model.variances.len() {
            true => model.components[(c, j)] * model.score_units[c] * model.residual_unit(j),
            false => 0.0,
        })?;
        let terms = commands.upload_terms(&forward.standardizers)?;
        let whitening = commands.upload_terms(&Vec::from_iter(model.whitening().map(whiten)))?;
        let residual_terms = commands.upload_terms(&Vec::from_iter((0..columns).map(to_residual)))?;
        let as_they_are = commands.upload_terms(&vec![Standardizer::IDENTITY; k])?;
        let to_scores = Weights::upload(commands, forward.weights.as_ref(), None)?;
        let to_explained = Weights::upload(commands, explain.as_ref(), None)?;
        let to_rows = rebuilt
            .as_ref()
            .map(|(inverse, _)| Weights::upload(commands, inverse.weights.as_ref(), Some(&inverse.bias)));
        let to_rows = to_rows.transpose()?;

        let (of_t2, of_both) = (squares::parts(k), squares::parts(k) + squares::parts(columns));
        let mut parts = zero_mat(rows, of_both)?;
        let mut sink = Sink::new(commands, Destination::Host(CellsMut::F64(parts.as_mut())));
        let mut rebuilt =
            rebuilt.as_mut().map(|(_, rows)| Sink::new(commands, Destination::Host(rows.reborrow())));
        for rect in self.chunks.rects(Axis::Rows) {
            let chunk = self.chunks.load(commands, &rect)?;
            for band in rect.clone().split(Axis::Rows, most_lanes(commands, columns)) {
                let x = chunk.part(&band.within(&rect));
                let scores =
                    Product::new(commands, FeatureAxis::Depth, &x, &terms, &to_scores).result(true)?;
                let from_scores =
                    |weights| Product::new(commands, FeatureAxis::Depth, &scores, &as_they_are, weights);
                let explained = from_scores(&to_explained).result(true)?;
                let at = |columns| Rect { rows: band.rows.clone(), columns };
                sink.put(squares(commands, &scores, &whitening, None)?, &at(0..of_t2))?;
                sink.put(squares(commands, &x, &residual_terms, Some(&explained))?, &at(of_t2..of_both))?;
                if let Some((sink, to_rows)) = rebuilt.as_mut().zip(to_rows.as_ref()) {
                    sink.put(from_scores(to_rows).result(sink.is_column_major())?, &band)?;
                }
            }
        }
        rebuilt.into_iter().chain([sink]).try_for_each(Sink::finish)?;
        check_room(2 * rows)?;
        Ok(Some(
            [0..of_t2, of_t2..of_both]
                .map(|which| parts.get(.., which).row_iter().map(squares::total).collect()),
        ))
    }
}
