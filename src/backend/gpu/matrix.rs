//! The caller's matrices on a GPU, and their way there and back.

use std::{fmt, marker::PhantomData};

use nalgebra::DMatrix;

use super::{
    Gpu,
    chunks::{RESIDENT_CHUNK_FACTOR, cut},
    commands::Commands,
    pool::Lease,
    rect::Rect,
    region::{Pieces, Region},
    resident::Resident,
    sink::Sink,
};
use crate::{
    Element, Float, GpuError, Input, Layout, Output, Result,
    data::{
        Arithmetic, Cells, CellsMut, Destination, Kind, OnDevice, Owned, Readable, Real, Shape, Storage,
        Writable, as_faer_mut,
    },
    runtime::zeros,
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
        Ok(GpuMatrix { resident: Resident::upload(self, x.storage())?, element: PhantomData })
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
        self.resident.download_into(0..rows, E::Score::erase_mut(as_faer_mut(&mut matrix)))?;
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
    type Matrix = DMatrix<E::Score>;
}

impl<E: Element> Readable for GpuMatrix<E> {
    fn storage(&self) -> Storage<'_> {
        Storage::Device(&self.resident)
    }
}

impl<F: Float> Output<F> for GpuMatrix<F> {}

impl<F: Float> Writable for GpuMatrix<F> {
    fn destination(&mut self) -> Destination<'_> {
        Destination::Device(&self.resident)
    }
}

impl Resident {
    fn upload(gpu: &Gpu, source: Storage<'_>) -> Result<Self> {
        let Storage::Host(cells) = source else {
            return Err(GpuError::Refused("only a dense matrix on the host can be uploaded".into()).into());
        };
        gpu.check_can_hold(cells.kind())?;
        let mut resident =
            Self { gpu: gpu.clone(), kind: cells.kind(), shape: cells.shape(), pieces: Pieces::default() };
        let commands = resident.commands()?;
        let mut pieces = Pieces::default();
        for rect in resident.cut(resident.kind, RESIDENT_CHUNK_FACTOR) {
            let region = commands.upload(cells.part(rect.rows.clone(), rect.columns.clone()))?;
            region.lease.detach();
            pieces.push(rect, region);
        }
        commands.finish()?;
        resident.pieces = pieces;
        Ok(resident)
    }

    fn commands(&self) -> Result<Commands<'_>> {
        Commands::new(&self.gpu, Arithmetic::of(self.kind), None)
    }

    fn cut(&self, kind: Kind, chunks_each: usize) -> Vec<Rect> {
        cut(&self.gpu, self.shape, self.shape.long_axis(), kind, 0, chunks_each * self.gpu.chunk_bytes())
    }

    fn download_into(&self, rows: std::ops::Range<usize>, output: CellsMut<'_>) -> Result<()> {
        let (commands, wanted) = (self.commands()?, Rect { rows, columns: 0..self.shape.columns });
        let mut sink = Sink::new(&commands, Destination::Host(output)).allowing_non_finite();
        for rect in
            self.cut(commands.arithmetic.kind(), 1).iter().filter_map(|rect| rect.intersection(&wanted))
        {
            sink.put(self.gather(&commands, &rect, sink.is_column_major())?, &rect.within(&wanted))?;
        }
        sink.finish()
    }
}

impl OnDevice for Resident {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn kind(&self) -> Kind {
        self.kind
    }

    fn is_column_major(&self) -> bool {
        self.pieces.first().is_some_and(Region::is_column_major)
    }

    fn download(&self, rows: std::ops::Range<usize>) -> Result<Owned> {
        let shape = Shape { rows: rows.len(), ..self.shape };
        let mut owned = Owned::zeros(Arithmetic::of(self.kind).kind(), shape, false)?;
        self.download_into(rows, owned.cells_mut()).map(|()| owned)
    }

    fn overwrite(&self, values: Cells<'_>) -> Result<()> {
        let commands = self.commands()?;
        let mut sink = Sink::new(&commands, Destination::Device(self)).allowing_non_finite();
        for rect in self.cut(self.kind, 1) {
            sink.put(commands.upload(values.part(rect.rows.clone(), rect.columns.clone()))?, &rect)?;
        }
        sink.finish()
    }
}
