//! T², Q and the rebuilt rows of data on the device, in one pass that downloads only those.

use super::{Session, affine::most_lanes};
use crate::{
    Result,
    backend::{
        AffineMap, FeatureAxis, Residuals,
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
    memory::{check_room, zero_mat},
};

impl Session<'_> {
    /// T² and Q for each row, and if wanted the rows as an inverse map has `rebuilt` them. `None` if the device cannot
    /// hold the model, or lacks the arithmetic.
    pub(crate) fn residuals(
        mut self,
        arithmetic: Arithmetic,
        model: &Residuals<'_>,
        mut rebuilt: Option<(&AffineMap, CellsMut<'_>)>,
    ) -> Result<Option<[Vec<f64>; 2]>> {
        let ((columns, k), rows) = (model.forward.weights.shape(), self.chunks.shape().rows);
        let model_bytes = (columns + 4) * (k + 4) * arithmetic.kind().bytes();
        if !self.device().can_do(arithmetic) || model_bytes > self.device().binding_limit() {
            return Ok(None);
        }
        self.prepare(arithmetic)?;
        let commands = &self.commands()?;
        let Residuals { forward, explain, .. } = model;
        let terms = commands.upload_terms(&forward.standardizers)?;
        let whitening = commands.upload_terms(&model.whitening)?;
        let residual_terms = commands.upload_terms(&model.residual_terms)?;
        let as_they_are = commands.upload_terms(&explain.standardizers)?;
        let to_scores = Weights::upload(commands, forward.weights.as_ref(), None)?;
        let to_explained = Weights::upload(commands, explain.weights.as_ref(), None)?;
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
