//! One kernel on one small input, beside what the CPU makes of that.

use faer::{Mat, MatRef};
use fastrand::Rng;

use crate::{
    Error, Genotypes, Result,
    backend::{
        FeatureAxis, Passes, RUN,
        cpu::Cpu,
        gpu::{
            Gpu,
            commands::Commands,
            kernels::{
                column_stats::{Anchor, PendingStats},
                covariance::Triangle,
                expand::expand,
                project::{Product, Weights},
                reduce::{Slabs, Sum},
                squares::{self, squares},
                standardize::standardize,
            },
            rect::Rect,
            region::Region,
            shader::{Kernel, Operation},
            sink::Sink,
            submission::Span,
        },
    },
    data::{
        Arithmetic, Cells, CellsMut, Compressed, Destination, Kind, MISSING_CALL, Owned, Real, Shape, Table,
        with_float,
    },
    runtime::product,
    stats::{ColumnStats, Mean, Standardizer},
};

#[derive(Clone, Copy)]
pub struct Case {
    pub is_ragged: bool,
    pub is_column_major: bool,
    pub has_nan: bool,
}

/// One case on the device. Its matrices have the kernel's depth as their rows.
pub struct Trial<'a> {
    commands: &'a Commands<'a>,
    kernel: Kernel,
    case: Case,
    values: Owned,
    x: Region,
    terms: Span,
    /// The standardized values.
    z: Mat<f64>,
    /// One for each row, where the kernel takes them.
    row_factors: Option<Vec<f64>>,
}

/// Large enough for three workgroups or more, and for several tiles and slabs.
fn shape_for(gpu: &Gpu, kernel: Kernel, case: Case) -> Shape {
    let (depth, lanes) = match kernel.operation {
        Operation::Covariance { tile, .. } if tile.stands_alone() => {
            (2 * RUN * tile.layers() + 8, tile.size().0)
        }
        Operation::Covariance { tile, .. } => (RUN * tile.layers() + 8, tile.size().0 + 4),
        Operation::Project { tile, .. } => (RUN + 8, tile.size().0 + 4),
        Operation::Squares => (RUN + 4, 2_052),
        _ => (RUN + 8, 132),
    };
    let (depth, ragged) = (depth.min(gpu.binding_limit() / (8 * lanes) / 4 * 4), usize::from(case.is_ragged));
    Shape { rows: depth - ragged, columns: lanes - ragged }
}

/// The largest offset that the type, or the accuracy contract, allows, and a spread to go with it.
fn offset_and_spread(kind: Kind) -> (f64, f64) {
    match kind {
        Kind::F32 | Kind::F64 => (1e5, 1.0),
        Kind::F16 => (-1e3, 20.0),
        Kind::Bf16 => (-200.0, 50.0),
        Kind::U8 => (200.0, 50.0),
        Kind::I8 => (-70.0, 50.0),
        Kind::U16 => (65e3, 50.0),
        Kind::I16 => (-32e3, 50.0),
        Kind::Calls => (2.0, 2.0),
    }
}

fn noise(rows: usize, columns: usize) -> Mat<f64> {
    let mut rng = Rng::with_seed(rows as u64);
    Mat::from_fn(rows, columns, |_, _| 2.0 * rng.f64() - 1.0)
}

/// Packs `codes` in their own orientation.
fn upload_codes(commands: &Commands<'_>, codes: Cells<'_>) -> Result<Region> {
    if !codes.is_column_major() {
        return upload_codes(commands, codes.transposed()).map(Region::transposed);
    }
    let Shape { rows, columns } = codes.shape();
    let mut packed = vec![0_u8; rows.div_ceil(4) * columns];
    for (i, j) in (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j))) {
        packed[j * rows.div_ceil(4) + i / 4] |=
            [0b11, 0b10, 0b00, 0b01][codes.get(i, j) as usize] << (2 * (i % 4));
    }
    commands.upload_calls(Genotypes::new(packed, rows, columns)?.calls())
}

impl<'a> Trial<'a> {
    pub fn new(commands: &'a Commands<'a>, kernel: Kernel, case: Case) -> Result<Self> {
        let (shape, (offset, spread)) =
            (shape_for(commands.gpu, kernel, case), offset_and_spread(kernel.element));
        let noise = noise(shape.rows, shape.columns);
        let is_nan = |i, j| case.has_nan && (i + 1, j + 1) == (shape.rows, shape.columns);
        let value = |i, j| if is_nan(i, j) { f64::NAN } else { offset + spread * noise[(i, j)] };
        let is_calls = kernel.element == Kind::Calls;
        let values = Owned::from_fn(
            if is_calls { Kind::U8 } else { kernel.element },
            shape,
            case.is_column_major,
            value,
        )?;

        let features = match kernel.operation {
            Operation::Covariance { features, .. } | Operation::Project { features, .. } => features,
            Operation::Squares => FeatureAxis::Depth,
            _ => FeatureAxis::Lanes,
        };
        let feature = |i: usize, j: usize| if features == FeatureAxis::Depth { i } else { j };
        // No f32 holds these means.
        let standardizer = |feature: usize| Standardizer {
            mean: Mean::new(offset, spread / (3 + feature % 5) as f64),
            gain: (2 + feature % 3) as f64 / (3.0 * spread),
        };
        let standardizers: Vec<_> = (0..feature(shape.rows, shape.columns)).map(standardizer).collect();
        let z = Mat::from_fn(shape.rows, shape.columns, |i, j| match values.cells().get(i, j) {
            code if is_calls && code == f64::from(MISSING_CALL) => 0.0,
            value => standardizers[feature(i, j)].terms::<f64>().apply(value),
        });
        let is_weighted = case.is_ragged && features == FeatureAxis::Lanes && !kernel.multiplies_bytes();
        let row_factors = is_weighted
            .then(|| (0..shape.rows).map(|i| (shape.rows - i) % 4).map(|share| share as f64 / 3.0).collect());
        let x =
            if is_calls { upload_codes(commands, values.cells()) } else { commands.upload(values.cells()) }?;
        let terms = commands.upload_terms(&standardizers)?;
        Ok(Self { commands, kernel, case, values, x, terms, z, row_factors })
    }

    /// The largest difference from the CPU's result, as a share of the largest value in that.
    pub fn error(&self) -> Result<f64> {
        let (found, expected) = match self.kernel.operation {
            Operation::ColumnStats => self.column_stats()?,
            Operation::Standardize { output } => self.standardize(output)?,
            Operation::Covariance { features, .. } => self.covariance(features)?,
            Operation::Project { tile, features } => self.project(features, tile.size().1)?,
            Operation::Squares => self.squares()?,
            Operation::Reduce => self.reduce()?,
            Operation::Expand => self.expand()?,
        };
        match found.is_all_finite() {
            true => Ok((&found - &expected).norm_max() / expected.norm_max()),
            false if self.case.has_nan => Ok(f64::INFINITY),
            false => Err(Error::OutOfRange),
        }
    }

    fn column_stats(&self) -> Result<(Mat<f64>, Mat<f64>)> {
        let (weights, (offset, _)) = (self.row_factors.as_deref(), offset_and_spread(self.kernel.element));
        let found =
            PendingStats::start(self.commands, &self.x, weights, Anchor::Exact)?.read(self.commands)?;
        let expected = Cpu { weights, ..Cpu::plain(Table::new(self.values.cells(), None), Arithmetic::F64) }
            .column_stats()?;
        let table = |ColumnStats { summary, squares }| {
            Mat::from_fn(squares.len(), 4, |j, field| {
                let (column, spread) = (summary.columns[j], (squares[j] / summary.weight).sqrt());
                [column.mean.minus(Mean::new(offset, 0.0)), spread, column.min - offset, column.max - offset]
                    [field]
            })
        };
        Ok((table(found), table(expected)))
    }

    fn standardize(&self, output: Kind) -> Result<(Mat<f64>, Mat<f64>)> {
        let result = Region::scratch(self.commands, output, self.x.shape, self.case.is_ragged)?;
        standardize(self.commands, &self.x, &self.terms, &result)?;
        Ok((self.download(result)?, self.z.clone()))
    }

    fn covariance(&self, features: FeatureAxis) -> Result<(Mat<f64>, Mat<f64>)> {
        let mut triangle = Triangle::new(self.commands, features, self.z.ncols());
        triangle.add(&self.x, &self.terms, self.upload_row_factors()?.as_ref())?;
        let (triangle, z) = (triangle.finish()?, self.weighted_z());
        let expected = product(z.transpose(), z.as_ref())?;
        let mut found = expected.clone();
        triangle.end().wait(self.commands)?;
        triangle.read(found.as_mut(), |_, product, _, _| product)?;
        Ok((found, expected))
    }

    fn project(&self, features: FeatureAxis, tile_width: usize) -> Result<(Mat<f64>, Mat<f64>)> {
        let weights = noise(self.z.nrows(), tile_width + 4 - usize::from(self.case.is_ragged));
        let bias: Vec<f64> = (0..weights.ncols()).map(|column| (column % 7) as f64).collect();
        let uploaded = Weights::upload(self.commands, weights.as_ref(), Some(&bias))?;
        let chunk = if features == FeatureAxis::Depth { self.x.clone().transposed() } else { self.x.clone() };
        let found = Product::new(self.commands, features, &chunk, &self.terms, &uploaded)
            .with_row_factors(self.upload_row_factors()?)
            .result(self.case.is_column_major)?;
        let linear = product(self.weighted_z().transpose(), weights.as_ref())?;
        Ok((
            self.download(found)?,
            Mat::from_fn(linear.nrows(), linear.ncols(), |i, j| linear[(i, j)] + bias[j]),
        ))
    }

    fn squares(&self) -> Result<(Mat<f64>, Mat<f64>)> {
        let (Shape { rows, columns }, kind) = (self.x.shape, self.kernel.arithmetic.kind());
        let explained = noise(rows + 1, columns.next_multiple_of(4));
        let uploaded =
            Region::padded(self.upload_rows(explained.as_ref())?, kind, self.x.shape.transposed(), true);
        let parts = self.download(squares(
            self.commands,
            &self.x.clone().transposed(),
            &self.terms,
            Some(&uploaded),
        )?)?;
        let left = &self.z - explained.get(..rows, ..columns);
        Ok((
            Mat::from_fn(columns, 1, |j, _| squares::total(parts.row(j))),
            Mat::from_fn(columns, 1, |j, _| left.col(j).squared_norm_l2()),
        ))
    }

    /// Adds all the rows, twice over.
    fn reduce(&self) -> Result<(Mat<f64>, Mat<f64>)> {
        let (commands, Shape { rows, columns }) = (self.commands, self.x.shape);
        let (mut sum, mut slabs) = (Sum::new(commands, columns), Slabs::new(rows, 1, 1, 1, 1));
        slabs.depth = 1;
        for _ in 0..2 {
            sum.add_slabs(rows, slabs, |rows, partials| {
                with_float!(commands.arithmetic, T => {
                    let values: Vec<T> = self.z.get(rows, ..).row_iter().flat_map(|row| row.iter().map(|&z| T::from_f64(z))).collect();
                    commands.write(&partials.lease, 0..partials.len, |mut to| to.copy_from_slice(bytemuck::cast_slice(&values)))
                })
            })?;
        }
        let found =
            Region::padded(sum.finish()?, commands.arithmetic.kind(), Shape { rows: 1, columns }, false);
        Ok((self.download(found)?, Mat::from_fn(1, columns, |_, j| 2.0 * self.z.col(j).sum())))
    }

    /// With two cells in three stored, and each column less its own number.
    fn expand(&self) -> Result<(Mat<f64>, Mat<f64>)> {
        let is_stored = |i: usize, j: usize| !(i + j).is_multiple_of(3);
        let (z, lines) = (self.z.as_ref(), self.x.shape.in_lines(self.case.is_column_major));
        let by_lines = if self.case.is_column_major { z.transpose() } else { z };
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for line in 0..lines.rows {
            for index in (0..lines.columns).filter(|&index| is_stored(line, index)) {
                indices.push(index);
                values.push(by_lines[(line, index)]);
            }
            starts.push(values.len());
        }
        let stored = Compressed::new(lines, &starts, &indices, &values);
        let stored = if self.case.is_column_major { stored.transposed() } else { stored };
        let standardizers = Vec::from_iter(
            (0..z.ncols()).map(|j| Standardizer { mean: Mean::new(j as f64, 0.0), gain: 1.0 }),
        );
        let found = expand(
            self.commands,
            &stored,
            &Rect::whole(self.x.shape),
            self.kernel.arithmetic,
            Some(&standardizers),
        )?;
        let expected = |i, j| if is_stored(i, j) { z[(i, j)] } else { 0.0 } - j as f64;
        Ok((self.download(found)?, Mat::from_fn(z.nrows(), z.ncols(), expected)))
    }

    fn weighted_z(&self) -> Mat<f64> {
        let factor = |i: usize| self.row_factors.as_ref().map_or(1.0, |factors| factors[i]);
        Mat::from_fn(self.z.nrows(), self.z.ncols(), |i, j| self.z[(i, j)] * factor(i))
    }

    fn upload_row_factors(&self) -> Result<Option<Span>> {
        self.row_factors
            .as_ref()
            .map(|factors| self.commands.upload_reals(factors.iter().copied()))
            .transpose()
    }

    fn upload_rows(&self, matrix: MatRef<'_, f64>) -> Result<Span> {
        self.commands.upload_reals(matrix.row_iter().flat_map(|row| row.iter().copied()))
    }

    /// NaN and all, so that only the kernel's own report counts as finding one.
    fn download(&self, result: Region) -> Result<Mat<f64>> {
        let (mut matrix, rect) =
            (Mat::zeros(result.shape.rows, result.shape.columns), Rect::whole(result.shape));
        let mut sink =
            Sink::new(self.commands, Destination::Host(CellsMut::F64(matrix.as_mut()))).allowing_non_finite();
        sink.put(result, &rect)?;
        sink.finish().map(|()| matrix)
    }
}
