//! One call's data on the machine that the plan chose, with the CPU to fall back on.

use std::{borrow::Cow, sync::Arc};

use super::{
    Engine,
    choice::{Choice, Device, LACKS_F64, Series},
    cpu::{Cpu, SparseCpu},
    gpu::Session,
};
use crate::{
    Backend, Error, GpuError, Result,
    data::{Arithmetic, Source},
    dataset::Dataset,
    memory::check_headroom,
    options::Options,
    parallel::start_threads,
    plan::Work,
};

const FEWEST_VALUES_FOR_THREADS: usize = 1 << 17;

/// Where a job ran.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Place {
    Gpu {
        device: String,
    },
    /// With the reason, unless the CPU was asked for.
    Cpu {
        because: Option<Cow<'static, str>>,
    },
}

pub(crate) struct Job<'a> {
    pub data: Dataset<'a>,
    backend: Backend,
    work: Work,
    /// While `auto` may still choose, for host data.
    chooser: Option<Chooser>,
    session: Option<Box<Session<'a>>>,
    cpu_because: Option<Cow<'static, str>>,
}

struct Chooser {
    device: Device,
    series: Option<Arc<Series>>,
    chosen_for: Option<Arithmetic>,
}

impl<'a> Job<'a> {
    pub fn start(data: Dataset<'a>, options: &Options, work: Work) -> Result<Self> {
        data.monitor.check()?;
        if data.shape().rows.saturating_mul(data.shape().columns) >= FEWEST_VALUES_FOR_THREADS {
            start_threads();
            check_headroom()?;
        }
        let mut job =
            Self { data, backend: options.backend, work, chooser: None, session: None, cpu_because: None };
        match (options.backend, job.data.source()) {
            (Backend::Cpu, _) => {}
            (Backend::Auto, Source::Sparse(_)) => job.move_to(Err("sparse data runs on the CPU".into())),
            (Backend::Gpu, Source::Sparse(_)) => {
                return Err(Error::Unsupported("sparse data on the GPU; use the backend `auto`"));
            }
            (_, Source::Device(resident)) => job.move_to(Ok(resident.gpu().clone())),
            (Backend::Gpu, _) => job.move_to(Ok(options.device.open()?)),
            (Backend::Auto, _) => {
                let (device, series) = (options.device.clone(), options.series.clone());
                job.chooser = Some(Chooser { device, series, chosen_for: None });
            }
        }
        match &job.session {
            Some(session) if job.backend == Backend::Gpu && !session.device().can_do(work.arithmetic) => {
                Err(GpuError::NoDoublePrecision.into())
            }
            _ => Ok(job),
        }
    }

    /// `auto` chooses for each arithmetic, since a GPU that wins in f32 may lose in f64.
    fn choose(&mut self, arithmetic: Arithmetic) -> Result<()> {
        let Some(Chooser { device, series, chosen_for }) = &mut self.chooser else { return Ok(()) };
        if chosen_for.replace(arithmetic) == Some(arithmetic) {
            return Ok(());
        }
        let work = self.work.in_arithmetic(arithmetic);
        let choice = match series {
            Some(series) => series.choose(device, work, self.data.shape().rows)?,
            None => device.choose(work)?,
        };
        self.move_to(choice);
        Ok(())
    }

    fn move_to(&mut self, choice: Choice) {
        match choice {
            Ok(gpu) if self.session.as_ref().is_some_and(|session| session.device().is_same_device(&gpu)) => {
            }
            Ok(gpu) => self.session = Some(Box::new(Session::new(gpu, self.data.clone(), self.work.passes))),
            Err(because) => (self.session, self.cpu_because) = (None, Some(because)),
        }
    }

    /// Runs `task`, from the start again on the CPU if the GPU fails and the backend is `auto`.
    pub fn run<R>(
        &mut self,
        arithmetic: Arithmetic,
        mut task: impl FnMut(&dyn Engine) -> Result<R>,
    ) -> Result<R> {
        self.choose(arithmetic)?;
        let result = self.try_gpu(arithmetic, &mut task).unwrap_or_else(|| self.on_cpu(arithmetic, task));
        result.map_err(|error| self.data.explain(error))
    }

    /// `None` if the CPU is to do it.
    fn try_gpu<R>(
        &mut self,
        arithmetic: Arithmetic,
        task: &mut impl FnMut(&dyn Engine) -> Result<R>,
    ) -> Option<Result<R>> {
        let session = self.session.as_mut()?;
        let because = if session.device().can_do(arithmetic) {
            match session.run(arithmetic, task) {
                Err(Error::Gpu(error)) if self.backend == Backend::Auto => error.to_string().into(),
                result => return Some(result),
            }
        } else {
            LACKS_F64.into()
        };
        self.chooser = None;
        self.move_to(Err(because));
        None
    }

    fn on_cpu<R>(
        &mut self,
        arithmetic: Arithmetic,
        task: impl FnOnce(&dyn Engine) -> Result<R>,
    ) -> Result<R> {
        self.data.bring_to_host()?;
        let cpu = Cpu::of(&self.data, arithmetic).expect("the data is on the host");
        match self.data.source() {
            Source::Sparse(stored) => task(&SparseCpu::new(stored, cpu)),
            _ => task(&cpu),
        }
    }

    /// Frees what the job holds on a GPU.
    pub fn release(&mut self) {
        self.session = None;
    }

    pub fn place(&self) -> Place {
        match &self.session {
            Some(session) => Place::Gpu { device: session.device().name() },
            None => Place::Cpu { because: self.cpu_because.clone() },
        }
    }
}
