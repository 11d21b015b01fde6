//! Which GPU a call means, and whether `auto` should use it.

use std::{
    borrow::Cow,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use once_cell::race::OnceBox;

use super::gpu::Gpu;
use crate::{
    Error, GpuError, Result,
    data::Arithmetic,
    parallel::thread_count,
    plan::{self, CpuRates, GpuRates, Work},
};

const TOO_SMALL: &str = "the job is too small to repay a GPU";

/// The microseconds that a GPU might have saved the calls so far, while none was measured.
static FORGONE: AtomicU64 = AtomicU64::new(0);

/// A GPU, or why the CPU does the job.
pub(crate) type Choice = Result<Gpu, Cow<'static, str>>;

/// The GPU for host data.
#[derive(Clone, Debug, Default)]
pub(crate) enum Device {
    #[default]
    Shared,
    Named(Arc<str>),
    Given(Gpu),
}

impl Device {
    pub fn named(name: &str) -> Self {
        if name.is_empty() { Self::Shared } else { Self::Named(name.into()) }
    }

    pub fn open(&self) -> Result<Gpu> {
        match self {
            Self::Shared => Gpu::shared(),
            Self::Named(name) => Gpu::named(name),
            Self::Given(gpu) => Ok(gpu.clone()),
        }
    }

    /// The choice of `auto`. It fails only over a name, given for this call, that fits no adapter.
    pub fn choose(&self, work: Work) -> Result<Choice> {
        match self.if_faster(work) {
            Err(error @ Error::Gpu(GpuError::NoSuchDevice { .. })) if matches!(self, Self::Named(_)) => {
                Err(error)
            }
            Err(Error::Gpu(error)) => Ok(Err(error.to_string().into())),
            choice => choice,
        }
    }

    fn if_faster(&self, work: Work) -> Result<Choice> {
        let hoped_for = |threads| plan::saving(work, GpuRates::HOPED_FOR, CpuRates::assumed(threads));
        let open = match self {
            // Counting the threads may start them, so first see whether one alone would be quicker.
            Self::Shared if hoped_for(1) <= 0.0 => return Ok(Err(TOO_SMALL.into())),
            Self::Shared => Gpu::shared_if_started(),
            _ => Some(self.open()?),
        };
        if !open.as_ref().is_some_and(Gpu::is_measured) {
            let saving = if hoped_for(1) > 0.0 { hoped_for(thread_count().get()) } else { 0.0 };
            if saving <= 0.0 || !plan::repays_a_look(add_to_forgone(saving), open.is_some()) {
                return Ok(Err(TOO_SMALL.into()));
            }
        }
        let gpu = open.map_or_else(Gpu::shared, Ok)?;
        gpu.check_trusted()?;
        if gpu.is_software() {
            return Ok(Err(format!("{} is a software driver", gpu.name()).into()));
        }
        if !gpu.can_do(work.arithmetic) {
            return Ok(Err(LACKS_F64.into()));
        }
        let (of_gpu, of_cpu) = gpu.rates()?;
        let is_faster = plan::saving(work, of_gpu, of_cpu.on(thread_count().get())) > 0.0;
        Ok(if is_faster {
            Ok(gpu)
        } else {
            Err("by the measured rates, the CPU is faster for this job".into())
        })
    }
}

pub(super) const LACKS_F64: &str = "the job needs f64 arithmetic, which the GPU lacks";

/// Returns the total, in seconds.
fn add_to_forgone(seconds: f64) -> f64 {
    let microseconds = (seconds.min(1e3) * 1e6) as u64;
    (FORGONE.fetch_add(microseconds, Relaxed) + microseconds) as f64 / 1e6
}

/// Calls that are the batches of one job, and share one choice for each arithmetic.
#[derive(Debug, Default)]
pub(crate) struct Series {
    /// In all the batches, if that is known.
    rows: Option<u64>,
    choices: [OnceBox<Choice>; 2],
}

impl Series {
    pub fn of_rows(rows: u64) -> Self {
        Self { rows: Some(rows), ..Self::default() }
    }

    /// For a batch of these `rows`. A series of unknown length looks again until it takes a GPU.
    pub fn choose(&self, device: &Device, work: Work, rows: usize) -> Result<Choice> {
        let settled = &self.choices[work.arithmetic as usize];
        if let Some(choice) = settled.get() {
            let usable =
                |gpu: Gpu| gpu.check_trusted().map(|()| gpu).map_err(|error| error.to_string().into());
            return Ok(choice.clone().and_then(usable));
        }
        let batches = self.rows.map_or(1.0, |all| (all as f64 / rows as f64).max(1.0));
        let choice = device.choose(work.times(batches))?;
        if choice.is_ok() || self.rows.is_some() {
            _ = settled.set(Box::new(choice.clone()));
        }
        Ok(choice)
    }

    /// The GPU that the batches in this arithmetic were given.
    pub fn gpu(&self, arithmetic: Arithmetic) -> Option<Gpu> {
        self.choices[arithmetic as usize].get()?.clone().ok()
    }
}
