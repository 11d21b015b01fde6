//! Stands in for the GPU backend when the `gpu` feature is off. No value of these types exists.

use super::Engine;
use crate::{
    GpuError, Result,
    data::{Arithmetic, CellsMut, Kind, Owned, Shape},
    dataset::Dataset,
    plan::GpuSpeed,
};

#[derive(Clone, Debug)]
pub enum Gpu {}

impl Gpu {
    pub fn shared() -> Result<Self> {
        Err(GpuError::Unavailable("wgpca was built without its `gpu` feature".into()).into())
    }

    pub fn is_shared_started() -> bool {
        false
    }

    pub fn speed(&self) -> Option<GpuSpeed> {
        match *self {}
    }

    pub fn name(&self) -> String {
        match *self {}
    }
}

pub(crate) struct Session<'a>(Gpu, std::marker::PhantomData<&'a ()>);

impl<'a> Session<'a> {
    pub fn new(gpu: Gpu, _: Dataset<'a>, _: usize) -> Self {
        match gpu {}
    }

    pub fn gpu(&self) -> &Gpu {
        &self.0
    }

    pub fn can_do(&self, _: Arithmetic) -> bool {
        match self.0 {}
    }

    pub(crate) fn run<R>(&mut self, _: Arithmetic, _: impl FnOnce(&dyn Engine) -> Result<R>) -> Result<R> {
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
