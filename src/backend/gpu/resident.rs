//! Matrices that live on the GPU.

use std::{fmt, marker::PhantomData};

use faer::MatRef;
use nalgebra::DMatrix;

use super::{
    Gpu,
    buffers::Lease,
    chunks::{RESIDENT_CHUNK_FACTOR, cut},
    rect::{Axis, Rect},
    region::Region,
    sink,
    standardize::copy,
    upload::Ring,
};
use crate::{
    Element, Float, GpuError, Input, Layout, Output, Result,
    data::{
        Arithmetic, CellsMut, Destination, Kind, Owned, Readable, Shape, Source, Writable, as_faer_mut,
        with_float, with_matrix,
    },
    memory::zeros,
};

/// A matrix on a [`Gpu`], with one sample a row. As input it is never uploaded, and as output
/// never read back.
///
/// Calls that write to one return once the GPU has finished.
pub struct GpuMatrix<E> {
    resident: Resident,
    element: PhantomData<E>,
}

impl Gpu {
    /// Copies `x` to the device, for use in any number of fits and transforms.
    pub fn upload<X: Input>(&self, x: &X) -> Result<GpuMatrix<X::Element>> {
        if x.weights().is_some() {
            return Err(crate::Error::Unsupported("uploading weights; weigh the uploaded matrix instead"));
        }
        Ok(GpuMatrix { resident: Resident::upload(self, x.source())?, element: PhantomData })
    }

    /// Sees the caller's `buffer`, from its start, as a matrix. It must belong to this device and
    /// have the `STORAGE` usage, and may be longer than the matrix.
    pub fn wrap<E: Element>(
        &self,
        buffer: &wgpu::Buffer,
        rows: usize,
        columns: usize,
        layout: Layout,
    ) -> Result<GpuMatrix<E>> {
        self.check_can_hold(E::KIND)?;
        if !buffer.usage().contains(wgpu::BufferUsages::STORAGE) {
            return Err(GpuError::Refused("the buffer lacks the STORAGE usage".into()).into());
        }
        let layout = match layout {
            Layout::RowMajor => Layout::RowStride(columns),
            Layout::ColumnMajor => Layout::ColumnStride(rows),
            strided => strided,
        };
        // Kernels read whole words.
        let runs = layout.runs(rows, columns, buffer.size() as usize / 4 * 4 / size_of::<E>())?;
        let (shape, mut pieces) = (Shape { rows, columns }, Pieces::default());
        pieces.push(
            Rect::whole(shape),
            Region::new(Lease::borrowed(buffer.clone()), E::KIND, shape, runs.are_columns, runs.stride),
        );
        Ok(GpuMatrix {
            resident: Resident { gpu: self.clone(), kind: E::KIND, shape, pieces },
            element: PhantomData,
        })
    }

    fn check_can_hold(&self, kind: Kind) -> Result<()> {
        if kind == Kind::F64 && !self.has_f64() { Err(GpuError::NoDoublePrecision.into()) } else { Ok(()) }
    }
}

impl<E: Element> GpuMatrix<E> {
    /// Its rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.resident.shape.rows, self.resident.shape.columns)
    }

    /// Copies it to the host, as floats.
    pub fn download(&self) -> Result<DMatrix<E::Score>> {
        let (rows, columns) = self.shape();
        let mut matrix = zeros::<E::Score>(rows, columns)?;
        let downloaded = self.resident.download(0..rows)?;
        let mut to = as_faer_mut(&mut matrix);
        with_matrix!(downloaded.cells(), from => faer::zip!(&mut to, from).for_each(|faer::unzip!(to, from)| *to = crate::data::Stored::to_real(*from)));
        Ok(matrix)
    }
}

impl<E> fmt::Debug for GpuMatrix<E> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Resident { gpu, kind, shape, .. } = &self.resident;
        write!(formatter, "GpuMatrix({}×{} {kind:?} on {})", shape.rows, shape.columns, gpu.name())
    }
}

impl<E: Element> Input for GpuMatrix<E> {
    type Element = E;
}

impl<E: Element> Readable for GpuMatrix<E> {
    fn source(&self) -> Source<'_> {
        Source::Device(&self.resident)
    }
}

impl<F: Float> Output<F> for GpuMatrix<F> {}

impl<F: Float> Writable for GpuMatrix<F> {
    fn destination(&mut self) -> Destination<'_> {
        Destination::Device(&self.resident)
    }
}

/// A [`GpuMatrix`] of any element type.
pub struct Resident {
    gpu: Gpu,
    kind: Kind,
    shape: Shape,
    pieces: Pieces,
}

impl Resident {
    fn upload(gpu: &Gpu, source: Source<'_>) -> Result<Self> {
        let Source::Host(cells) = source else {
            return Err(GpuError::Refused("only a dense matrix on the host can be uploaded".into()).into());
        };
        gpu.check_can_hold(cells.kind())?;
        let mut resident =
            Self { gpu: gpu.clone(), kind: cells.kind(), shape: cells.shape(), pieces: Pieces::default() };
        let mut ring = Ring::new(gpu);
        for rect in resident.cut(resident.kind, RESIDENT_CHUNK_FACTOR) {
            resident.pieces.push(rect.clone(), ring.upload(cells.part(rect.rows, rect.columns))?);
        }
        Ok(resident)
    }

    fn cut(&self, kind: Kind, chunks_each: usize) -> Vec<Rect> {
        cut(&self.gpu, self.shape, self.shape.long_axis(), kind, 0, chunks_each * self.gpu.tuning.chunk_bytes)
    }

    pub(crate) fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    pub(crate) fn shape(&self) -> Shape {
        self.shape
    }

    pub(super) fn pieces(&self) -> &Pieces {
        &self.pieces
    }

    pub(super) fn is_column_major(&self) -> bool {
        self.pieces.0.first().is_some_and(|(_, region)| region.is_column_major())
    }

    /// Some rows, as floats, NaN and all.
    pub(crate) fn download(&self, rows: std::ops::Range<usize>) -> Result<Owned> {
        let (gpu, arithmetic, wanted) =
            (&self.gpu, Arithmetic::of(self.kind), Rect { rows, columns: 0..self.shape.columns });
        let mut owned = Owned::zeros(arithmetic.kind(), wanted.shape(), false)?;
        for rect in self.cut(arithmetic.kind(), 1).iter().filter_map(|rect| rect.intersection(&wanted)) {
            let within = rect.within(&wanted);
            let (shape, packed) = (rect.shape(), self.gather(&rect, false)?);
            let readback = gpu.read_back(&packed.lease, shape.rows * shape.columns * packed.kind.bytes())?;
            with_float!(arithmetic, T => readback.read(|values: &[T]| {
                let values = MatRef::from_row_major_slice(values, shape.rows, shape.columns);
                owned.values_mut::<T>().get_mut(within.rows, within.columns).copy_from(values);
                Ok(())
            }))?;
        }
        Ok(owned)
    }

    /// A packed copy of `rect`, as floats.
    pub(super) fn gather(&self, rect: &Rect, is_column_major: bool) -> Result<Region> {
        let gathered =
            Region::scratch(&self.gpu, Arithmetic::of(self.kind).kind(), rect.shape(), is_column_major)?;
        self.pieces
            .overlapping(rect)
            .try_for_each(|(within, from)| copy(&self.gpu, &from, &gathered.part(&within), None))?;
        Ok(gathered)
    }

    /// Has `write` fill a matrix on the host, and copies that here.
    pub(crate) fn write_through_host(&self, write: impl FnOnce(CellsMut<'_>) -> Result<()>) -> Result<()> {
        let mut owned = Owned::zeros(self.kind, self.shape, self.is_column_major())?;
        write(owned.cells_mut())?;
        self.write(&owned)
    }

    fn write(&self, values: &Owned) -> Result<()> {
        let mut ring = Ring::new(&self.gpu);
        sink::fill(&self.gpu, Destination::Device(self), &mut |sink| {
            self.cut(self.kind, 1).into_iter().try_for_each(|rect| {
                sink.put(ring.upload(values.cells().part(rect.rows.clone(), rect.columns.clone()))?, &rect)
            })
        })
    }

    /// The values from one row, or column, to the next.
    pub(super) fn stride_along(&self, axis: Axis) -> usize {
        self.pieces.0.first().map_or(0, |(_, region)| {
            if axis == Axis::Rows { region.row_stride } else { region.column_stride }
        })
    }
}

/// Rectangles of a matrix, and where each lies on the device.
#[derive(Default)]
pub(super) struct Pieces(Vec<(Rect, Region)>);

impl Pieces {
    pub fn push(&mut self, rect: Rect, region: Region) {
        self.0.push((rect, region));
    }

    /// Each part of `rect` that a piece holds, counted from the corner of `rect`, with its region.
    pub fn overlapping<'a>(&'a self, rect: &'a Rect) -> impl Iterator<Item = (Rect, Region)> + 'a {
        self.0.iter().filter_map(move |(piece, region)| {
            let shared = piece.intersection(rect)?;
            Some((shared.within(rect), region.part(&shared.within(piece))))
        })
    }

    /// All of `rect`, if one binding can cover it.
    pub fn bindable(&self, gpu: &Gpu, rect: &Rect) -> Option<Region> {
        let (_, region) = self.overlapping(rect).next()?;
        (region.shape == rect.shape() && region.is_bindable(gpu)).then_some(region)
    }
}
