//! A block on the machine that the plan chose, with the CPU to fall back on.

use std::borrow::Cow;

use super::{
    Hardware, Passes, cpu,
    gpu::{Gpu, OnGpu},
    hardware::{Choice, LACKS_F64},
};
use crate::{
    Backend, Error, GpuError, Result,
    data::{Arithmetic, Block},
    plan::{self, Cost, Wish},
    runtime::{check_headroom, start_threads},
};

const FEWEST_VALUES_FOR_THREADS: u64 = 1 << 17;

/// Where a job ran. The names are those in a model's file.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Place {
    pub gpu: Option<String>,
    /// Why there was none, unless the CPU was asked for.
    pub cpu_reason: Option<Cow<'static, str>>,
}

pub(crate) struct PlacedBlock<'a> {
    pub data: Block<'a>,
    backend: Backend,
    cost: Cost,
    /// While `auto` may still choose, with the arithmetic that it last chose for.
    undecided: Option<(Hardware, Option<Arithmetic>)>,
    on_gpu: Option<Box<OnGpu<'a>>>,
    cpu_because: Option<Cow<'static, str>>,
}

impl<'a> PlacedBlock<'a> {
    pub fn new(mut data: Block<'a>, backend: Backend, hardware: &Hardware, cost: Cost) -> Result<Self> {
        data.reporter.check()?;
        if data.shape().values() >= FEWEST_VALUES_FOR_THREADS {
            start_threads();
            check_headroom()?;
        }
        data.pack()?;
        let cost = cost.in_encoding(data.storage());
        let mut placed = Self { data, backend, cost, undecided: None, on_gpu: None, cpu_because: None };
        match plan::wish(backend, placed.data.storage()) {
            Wish::Cpu => {}
            Wish::Faster => placed.undecided = Some((hardware.clone(), None)),
            Wish::Gpu => {
                let gpu = Gpu::holding(placed.data.storage()).map_or_else(|| hardware.open(), Ok)?;
                if backend == Backend::Gpu && !gpu.can_do(cost.arithmetic) {
                    return Err(GpuError::NoDoublePrecision.into());
                }
                placed.move_to(Ok(gpu));
            }
        }
        Ok(placed)
    }

    fn move_to(&mut self, choice: Choice) {
        match choice {
            Ok(gpu) if self.on_gpu.as_ref().is_some_and(|on_gpu| on_gpu.device().is_same_device(&gpu)) => {}
            Ok(gpu) => self.on_gpu = Some(Box::new(OnGpu::new(gpu, self.data.clone(), self.cost.passes))),
            Err(because) => (self.on_gpu, self.cpu_because) = (None, Some(because)),
        }
    }

    /// Runs `task`, from the start again on the CPU if the GPU fails and the backend is `auto`.
    pub fn run<R>(
        &mut self,
        arithmetic: Arithmetic,
        mut task: impl FnMut(&dyn Passes) -> Result<R>,
    ) -> Result<R> {
        // `auto` chooses for each arithmetic, since a GPU that wins in f32 may lose in f64.
        if let Some((hardware, chosen_for)) = &mut self.undecided
            && chosen_for.replace(arithmetic) != Some(arithmetic)
        {
            let choice = hardware.choose(self.cost.in_arithmetic(arithmetic), self.data.shape().rows)?;
            self.move_to(choice);
        }
        let result = self.try_gpu(arithmetic, &mut task).unwrap_or_else(|| {
            self.data.bring_to_host()?;
            cpu::run(&self.data, arithmetic, task)
        });
        result.map_err(|error| self.data.explain(error))
    }

    /// `None` if the CPU is to do it.
    fn try_gpu<R>(
        &mut self,
        arithmetic: Arithmetic,
        task: impl FnOnce(&dyn Passes) -> Result<R>,
    ) -> Option<Result<R>> {
        let on_gpu = self.on_gpu.as_mut()?;
        let because =
            match on_gpu.device().can_do(arithmetic).then(|| on_gpu.prepare(arithmetic).and_then(task)) {
                None => LACKS_F64.into(),
                Some(Err(Error::Gpu(error))) if self.backend == Backend::Auto => error.to_string().into(),
                result => return result,
            };
        self.undecided = None;
        self.move_to(Err(because));
        None
    }

    /// Lets `change` alter the values, of which a GPU then keeps none.
    pub fn change(&mut self, change: impl FnOnce(&mut Block<'a>) -> Result<()>) -> Result<()> {
        let gpu = self.on_gpu.take().map(|on_gpu| on_gpu.device().clone());
        change(&mut self.data).map(|()| gpu.into_iter().for_each(|gpu| self.move_to(Ok(gpu))))
    }

    pub fn place(&self) -> Place {
        let gpu = self.on_gpu.as_ref().map(|on_gpu| on_gpu.device().name());
        Place { cpu_reason: self.cpu_because.clone().filter(|_| gpu.is_none()), gpu }
    }
}
