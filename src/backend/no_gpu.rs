//! Stands in for the GPU backend when the `gpu` feature is off. No value of these types exists.

use faer::MatRef;

use super::{AffineMap, Engine, Multiply, Residuals};
use crate::{
    GpuError, Result,
    data::{Arithmetic, CellsMut, Kind, Owned, Shape},
    dataset::Dataset,
    plan::{CpuRates, GpuRates},
};

#[derive(Clone, Debug)]
pub enum Gpu {}

impl Gpu {
    pub fn shared() -> Result<Self> {
        Err(GpuError::Unavailable("wgpca was built without its `gpu` feature".into()).into())
    }

    pub fn named(_: &str) -> Result<Self> {
        Self::shared()
    }

    pub fn shared_if_started() -> Option<Self> {
        None
    }

    pub fn name(&self) -> String {
        match *self {}
    }

    pub fn is_software(&self) -> bool {
        match *self {}
    }

    pub fn is_same_device(&self, _: &Self) -> bool {
        match *self {}
    }

    pub fn can_do(&self, _: Arithmetic) -> bool {
        match *self {}
    }

    pub fn check_trusted(&self) -> Result<(), GpuError> {
        match *self {}
    }

    pub fn is_measured(&self) -> bool {
        match *self {}
    }

    pub fn rates(&self) -> Result<(GpuRates, CpuRates)> {
        match *self {}
    }

    pub(crate) fn multiplier<'a>(&self, _: MatRef<'a, f64>, _: Arithmetic) -> Option<Box<Multiply<'a>>> {
        match *self {}
    }
}

pub(crate) struct Session<'a>(Gpu, std::marker::PhantomData<&'a ()>);

impl<'a> Session<'a> {
    pub fn new(gpu: Gpu, _: Dataset<'a>, _: usize) -> Self {
        match gpu {}
    }

    pub fn device(&self) -> &Gpu {
        &self.0
    }

    pub fn run<R>(&mut self, _: Arithmetic, _: impl FnOnce(&dyn Engine) -> Result<R>) -> Result<R> {
        match self.0 {}
    }

    pub fn residuals(
        self,
        _: Arithmetic,
        _: &Residuals<'_>,
        _: Option<(&AffineMap, CellsMut<'_>)>,
    ) -> Result<Option<[Vec<f64>; 2]>> {
        match self.0 {}
    }
}

pub enum Resident {}

impl Resident {
    pub fn gpu(&self) -> &Gpu {
        match *self {}
    }

    pub fn shape(&self) -> Shape {
        match *self {}
    }

    pub fn kind(&self) -> Kind {
        match *self {}
    }

    pub fn download(&self, _: std::ops::Range<usize>) -> Result<Owned> {
        match *self {}
    }

    pub fn write_through_host(&self, _: impl FnOnce(CellsMut<'_>) -> Result<()>) -> Result<()> {
        match *self {}
    }
}
