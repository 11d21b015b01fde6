//! Which GPU a call means, and opening and measuring it when the plan needs its rates.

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
    Backend, Error, GpuError, Result,
    data::Arithmetic,
    plan::{self, Cost},
    runtime::thread_count,
};

pub(super) const LACKS_F64: &str = "the job needs f64 arithmetic, which the GPU lacks";
const TOO_SMALL: &str = "the job is too small to repay a GPU";

/// The microseconds that a GPU might have saved the calls so far, while none was measured.
static FORGONE: AtomicU64 = AtomicU64::new(0);

/// A GPU, or why the CPU does the job.
pub(crate) type Choice = Result<Gpu, Cow<'static, str>>;

/// The GPU for host data, with any choice that the batches of one job share.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hardware {
    device: Device,
    series: Option<Arc<Series>>,
}

#[derive(Clone, Debug, Default)]
enum Device {
    #[default]
    Shared,
    Named(Arc<str>),
    Given(Gpu),
}

/// Calls that are the batches of one job, and share one choice for each arithmetic.
#[derive(Debug, Default)]
struct Series {
    /// In all the batches, if that is known.
    rows: Option<u64>,
    choices: [OnceBox<Choice>; 2],
}

impl Hardware {
    pub fn named(name: &str) -> Self {
        let device = if name.is_empty() { Device::Shared } else { Device::Named(name.into()) };
        Self { device, series: None }
    }

    /// Empty unless it is [`Hardware::named`].
    #[cfg(feature = "serde")]
    pub fn name(&self) -> &str {
        if let Device::Named(name) = &self.device { name } else { "" }
    }

    pub fn given(gpu: Gpu) -> Self {
        Self { device: Device::Given(gpu), series: None }
    }

    /// For calls that each choose by themselves.
    pub fn for_calls(&self) -> Self {
        Self { device: self.device.clone(), series: None }
    }

    /// For the batches of one job, with this many `rows` in all if that is known.
    pub fn for_batches(&self, rows: Option<u64>) -> Self {
        Self { series: Some(Arc::new(Series { rows, ..Series::default() })), ..self.for_calls() }
    }

    pub fn open(&self) -> Result<Gpu> {
        match &self.device {
            Device::Shared => Gpu::shared(),
            Device::Named(name) => Gpu::named(name),
            Device::Given(gpu) => Ok(gpu.clone()),
        }
    }

    /// The GPU that the batches in this arithmetic were given.
    pub fn of_batches(&self, backend: Backend, arithmetic: Arithmetic) -> Option<Gpu> {
        match backend {
            Backend::Gpu => self.open().ok(),
            _ => self.series.as_ref()?.choices[arithmetic as usize].get()?.clone().ok(),
        }
    }

    /// The choice of `auto` for a block of these `rows`. A series of unknown length looks again until
    /// it takes a GPU. It fails only over a name, given for this call, that fits no adapter.
    pub fn choose(&self, cost: Cost, rows: usize) -> Result<Choice> {
        let all_rows = self.series.as_ref().and_then(|series| series.rows);
        let settled = self.series.as_ref().map(|series| &series.choices[cost.arithmetic as usize]);
        let choice = match settled.and_then(OnceBox::get) {
            Some(Ok(gpu)) => gpu.check_trusted().map(|()| Ok(gpu.clone())).map_err(Error::Gpu),
            Some(on_cpu) => Ok(on_cpu.clone()),
            None => {
                self.if_faster(cost.times(all_rows.map_or(1.0, |all| (all as f64 / rows as f64).max(1.0))))
            }
        };
        let choice = match (choice, &self.device) {
            (Err(error @ Error::Gpu(GpuError::NoSuchDevice { .. })), Device::Named(_)) => return Err(error),
            (Err(Error::Gpu(error)), _) => Err(error.to_string().into()),
            (choice, _) => choice?,
        };
        if let Some(settled) = settled.filter(|_| choice.is_ok() || all_rows.is_some()) {
            settled.get_or_init(|| Box::new(choice.clone()));
        }
        Ok(choice)
    }

    fn if_faster(&self, cost: Cost) -> Result<Choice> {
        let hoped_for = |threads| plan::hoped_saving(cost, threads);
        let open = match self.device {
            // Counting the threads may start them, so first see whether one alone would be quicker.
            Device::Shared if hoped_for(1) <= 0.0 => return Ok(Err(TOO_SMALL.into())),
            Device::Shared => Gpu::shared_if_started(),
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
        if !gpu.can_do(cost.arithmetic) {
            return Ok(Err(LACKS_F64.into()));
        }
        let (of_gpu, of_cpu) = gpu.rates()?;
        let is_faster = plan::saving(cost, of_gpu, of_cpu.on(thread_count().get())) > 0.0;
        Ok(is_faster.then_some(gpu).ok_or("by the measured rates, the CPU is faster for this job".into()))
    }
}

/// Returns the total, in seconds.
fn add_to_forgone(seconds: f64) -> f64 {
    let microseconds = (seconds.min(1e3) * 1e6) as u64;
    (FORGONE.fetch_add(microseconds, Relaxed) + microseconds) as f64 / 1e6
}
