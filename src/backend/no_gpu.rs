//! Stands in for the GPU backend when the `gpu` feature is off. No value of these types exists.

use faer::MatRef;

use super::{AffineMap, Basis, Multiply, Passes};
use crate::{
    GpuError, Result,
    data::{Arithmetic, Block, CellsMut, Storage},
    plan::{CpuRates, GpuRates},
};

macro_rules! never_called {
    ($($name:ident($($argument:ty),*) -> $result:ty;)+) => {
        $(pub(crate) fn $name(&self, $(_: $argument),*) -> $result {
            unreachable!("no GPU exists")
        })+
    };
}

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

    pub fn holding(_: Storage<'_>) -> Option<Self> {
        None
    }

    never_called! {
        name() -> String;
        is_software() -> bool;
        is_same_device(&Self) -> bool;
        can_do(Arithmetic) -> bool;
        check_trusted() -> Result<(), GpuError>;
        is_measured() -> bool;
        rates() -> Result<(GpuRates, CpuRates)>;
        multiplier(MatRef<'_, f64>, Arithmetic) -> Option<Box<Multiply<'static>>>;
    }
}

pub(crate) struct OnGpu<'a>(Gpu, std::marker::PhantomData<&'a ()>);

impl<'a> OnGpu<'a> {
    pub fn new(gpu: Gpu, _: Block<'a>, _: usize) -> Self {
        match gpu {}
    }

    never_called! {
        device() -> &Gpu;
        prepare(Arithmetic) -> Result<&dyn Passes>;
        residuals(Arithmetic, &Basis<'_>, &AffineMap, Option<(&AffineMap, CellsMut<'_>)>) -> Result<Option<[Vec<f64>; 2]>>;
    }
}
