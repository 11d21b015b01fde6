//! One call's data on the machine that the plan chose, with the CPU to fall back on.

use std::{borrow::Cow, sync::LazyLock};

use super::{
    Engine,
    cpu::Cpu,
    gpu::{Gpu, Session},
};
use crate::{
    Backend, Error, GpuError, Result,
    data::{Arithmetic, Cells, Owned, Source},
    options::Options,
    plan::{self, GpuSpeed, Work},
};

static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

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
    source: Source<'a>,
    backend: Backend,
    session: Option<Session<'a>>,
    cpu_because: Option<Cow<'static, str>>,
    /// Data that lives on the GPU, if the CPU has had to take over.
    downloaded: Option<Owned>,
}

impl<'a> Job<'a> {
    pub fn start(source: Source<'a>, options: &Options, work: Work) -> Result<Self> {
        let named = || options.gpu.clone().map_or_else(Gpu::shared, Ok);
        let choice = match (options.backend, source) {
            (Backend::Cpu, _) => Err(None),
            (_, Source::Device(resident)) => Ok(resident.gpu().clone()),
            (Backend::Gpu, _) => Ok(named()?),
            (Backend::Auto, _) => gpu_worth_using(options.gpu.as_ref(), work).map_err(Some),
        };
        let (session, cpu_because) = match choice {
            Ok(gpu) => (Some(Session::new(gpu, source, work.passes)), None),
            Err(because) => (None, because),
        };
        if options.backend == Backend::Gpu
            && session.as_ref().is_some_and(|session| !session.can_do(work.arithmetic))
        {
            return Err(GpuError::NoDoublePrecision.into());
        }
        Ok(Self { source, backend: options.backend, session, cpu_because, downloaded: None })
    }

    /// Runs `task`, from the start again on the CPU if the GPU fails and the backend is `auto`.
    pub fn run<R>(
        &mut self,
        arithmetic: Arithmetic,
        mut task: impl FnMut(&dyn Engine) -> Result<R>,
    ) -> Result<R> {
        let result = match self.try_gpu(arithmetic, &mut task) {
            Some(result) => result,
            None => task(&Cpu { x: self.on_host()?, arithmetic }),
        };
        match result {
            Err(Error::OutOfRange) => Err(self.on_host()?.first_non_finite().unwrap_or(Error::OutOfRange)),
            result => result,
        }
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

    fn on_host(&mut self) -> Result<Cells<'_>> {
        match self.source {
            Source::Host(cells) => Ok(cells),
            Source::Device(resident) => {
                let downloaded = self.downloaded.take().map_or_else(|| resident.download(), Ok)?;
                Ok(self.downloaded.insert(downloaded).cells())
            }
        }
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
    if named.is_none() && !plan::gpu_wins(work, GpuSpeed::DISCRETE, is_started, *CORES) {
        return Err(CPU_IS_FASTER);
    }
    let gpu = named.cloned().map_or_else(Gpu::shared, Ok).map_err(|error| error.to_string())?;
    match gpu.speed() {
        None => Err("the only adapter is a software one".into()),
        Some(speed) if plan::gpu_wins(work, speed, is_started, *CORES) => Ok(gpu),
        Some(_) => Err(CPU_IS_FASTER),
    }
}
