//! One call's data on the machine that the plan chose, with the CPU to fall back on.

use std::borrow::Cow;

use super::{
    Engine,
    cpu::{Cpu, SparseCpu},
    gpu::{Gpu, Session},
};
use crate::{
    Backend, Error, GpuError, Result,
    data::{Arithmetic, Source},
    dataset::Dataset,
    memory::check_headroom,
    options::Options,
    parallel::{start_threads, thread_count},
    plan::{self, GpuSpeed, Work},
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
    session: Option<Box<Session<'a>>>,
    cpu_because: Option<Cow<'static, str>>,
}

impl<'a> Job<'a> {
    pub fn start(data: Dataset<'a>, options: &Options, work: Work) -> Result<Self> {
        data.monitor.check()?;
        if data.shape().rows.saturating_mul(data.shape().columns) >= FEWEST_VALUES_FOR_THREADS {
            start_threads();
            check_headroom()?;
        }
        let choice = match (options.backend, data.source()) {
            (Backend::Cpu, _) => Err(None),
            (Backend::Auto, Source::Sparse(_)) => Err(Some("sparse data runs on the CPU".into())),
            (Backend::Gpu, Source::Sparse(_)) => {
                return Err(Error::Unsupported("sparse data on the GPU; use the backend `auto`"));
            }
            (_, Source::Device(resident)) => Ok(resident.gpu().clone()),
            (Backend::Gpu, _) => Ok(options.gpu.clone().map_or_else(Gpu::shared, Ok)?),
            (Backend::Auto, _) => gpu_worth_using(options.gpu.as_ref(), work).map_err(Some),
        };
        let (session, cpu_because) = match choice {
            Ok(gpu) => (Some(Box::new(Session::new(gpu, data.clone(), work.passes))), None),
            Err(because) => (None, because),
        };
        if options.backend == Backend::Gpu
            && session.as_ref().is_some_and(|session| !session.can_do(work.arithmetic))
        {
            return Err(GpuError::NoDoublePrecision.into());
        }
        Ok(Self { data, backend: options.backend, session, cpu_because })
    }

    /// Runs `task`, from the start again on the CPU if the GPU fails and the backend is `auto`.
    pub fn run<R>(
        &mut self,
        arithmetic: Arithmetic,
        mut task: impl FnMut(&dyn Engine) -> Result<R>,
    ) -> Result<R> {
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
        self.cpu_because = Some(if session.can_do(arithmetic) {
            match session.run(arithmetic, task) {
                Err(Error::Gpu(error)) if self.backend == Backend::Auto => error.to_string().into(),
                result => return Some(result),
            }
        } else {
            "the job needs f64 arithmetic, which the GPU lacks".into()
        });
        self.session = None;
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
            Some(session) => Place::Gpu { device: session.gpu().name() },
            None => Place::Cpu { because: self.cpu_because.clone() },
        }
    }
}

/// The GPU for `auto`, or why the CPU is better. A job too small for even a good GPU starts none.
fn gpu_worth_using(named: Option<&Gpu>, work: Work) -> Result<Gpu, Cow<'static, str>> {
    const CPU_IS_FASTER: Cow<'_, str> = Cow::Borrowed("the CPU is expected to be faster for this job");
    let is_started = named.is_some() || Gpu::is_shared_started();
    // Counting the threads may start them, so first see whether the job is too small even beside one.
    let wins = |speed| {
        plan::gpu_wins(work, speed, is_started, 1)
            && plan::gpu_wins(work, speed, is_started, thread_count().get())
    };
    if named.is_none() && !wins(GpuSpeed::DISCRETE) {
        return Err(CPU_IS_FASTER);
    }
    let gpu = named.cloned().map_or_else(Gpu::shared, Ok).map_err(|error| error.to_string())?;
    match gpu.speed() {
        None => Err("the only adapter is a software one".into()),
        Some(speed) if wins(speed) => Ok(gpu),
        Some(_) => Err(CPU_IS_FASTER),
    }
}
