//! The handle that everything else works through.

use std::{
    collections::HashMap,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex, MutexGuard, OnceLock},
};

use wgpu::{DeviceType, Features};

use super::{
    pool::{Pool, lock},
    shader::Kernel,
    tuning::{Counts, Tuning},
};
use crate::{
    GpuError, Result,
    data::Arithmetic,
    plan::{CpuRates, GpuRates},
};

pub(super) const FORKED: &str = "a forked process cannot use its parent's GPU";

/// A wgpu device, with the pipelines and buffers that are reused on it. Clones share them.
///
/// Most programs need none: [`Backend::Auto`](crate::Backend::Auto) and
/// [`Backend::Gpu`](crate::Backend::Gpu) use [`Gpu::shared`].
#[derive(Clone)]
pub struct Gpu {
    pub(super) context: Arc<Context>,
    pub(super) tuning: Arc<Tuning>,
    pub(super) counts: Arc<Mutex<Counts>>,
    /// The kernel that this handle was made to check, and so runs unchecked.
    pub(super) on_trial: Option<Kernel>,
}

pub(super) struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub info: wgpu::AdapterInfo,
    pub limits: wgpu::Limits,
    /// In bytes, if the driver was asked.
    pub memory: Option<u64>,
    pub pipelines: Pipelines,
    /// What a kernel must pass before its first use. It is built from the parts that it guards.
    pub check_kernel: CheckKernel,
    pub pool: Arc<Pool>,
    pub rates: OnceLock<Result<(GpuRates, CpuRates)>>,
    pub lost: Arc<OnceLock<String>>,
    /// A device that is inherited through `fork` hangs.
    process: u32,
}

#[derive(Default)]
pub(super) struct Pipelines {
    pub layout: OnceLock<wgpu::BindGroupLayout>,
    /// By kernel, and by whether it has naga's runtime checks. With whether it has passed ours.
    pub compiled: Mutex<HashMap<(Kernel, bool), (wgpu::ComputePipeline, bool)>>,
    pub first_failure: OnceLock<GpuError>,
}

pub(super) type CheckKernel = fn(&Gpu, Kernel) -> Result<()>;

pub(super) fn label(info: &wgpu::AdapterInfo) -> String {
    format!("{} ({:?})", info.name, info.backend)
}

pub(super) fn has_unified_memory(info: &wgpu::AdapterInfo) -> bool {
    matches!(info.device_type, DeviceType::IntegratedGpu | DeviceType::Cpu)
}

impl Gpu {
    pub(super) fn new(
        device: wgpu::Device,
        queue: wgpu::Queue,
        memory: Option<u64>,
        check_kernel: CheckKernel,
    ) -> Self {
        let context = Context {
            info: device.adapter_info(),
            limits: device.limits(),
            memory,
            pipelines: Pipelines::default(),
            check_kernel,
            pool: Arc::default(),
            rates: OnceLock::new(),
            lost: Arc::default(),
            process: std::process::id(),
            device,
            queue,
        };
        Self { context: Arc::new(context), tuning: Arc::default(), counts: Arc::default(), on_trial: None }
    }

    /// A handle to the same device that follows `tuning`, and has counts of its own.
    pub(super) fn tuned(&self, tuning: Tuning) -> Self {
        Self {
            context: self.context.clone(),
            tuning: Arc::new(tuning),
            counts: Arc::default(),
            on_trial: None,
        }
    }

    /// The device, for making buffers that [`GpuMatrix`](crate::GpuMatrix) can wrap.
    pub fn device(&self) -> &wgpu::Device {
        &self.context.device
    }

    /// The device's queue.
    pub fn queue(&self) -> &wgpu::Queue {
        &self.context.queue
    }

    /// The adapter's name and graphics API.
    pub fn name(&self) -> String {
        label(&self.context.info)
    }

    /// Whether shaders can compute in f64. Only Vulkan offers that.
    pub fn has_f64(&self) -> bool {
        self.context.info.backend == wgpu::Backend::Vulkan
            && self.device().features().contains(Features::SHADER_F64)
    }

    /// Whether the adapter runs on the CPU. [`Backend::Auto`](crate::Backend::Auto) never uses one.
    pub fn is_software(&self) -> bool {
        self.device_type() == DeviceType::Cpu
    }

    pub(crate) fn can_do(&self, arithmetic: Arithmetic) -> bool {
        arithmetic == Arithmetic::F32 || self.has_f64()
    }

    pub(super) fn is_discrete(&self) -> bool {
        self.device_type() == DeviceType::DiscreteGpu
    }

    fn device_type(&self) -> DeviceType {
        self.tuning.device_type.unwrap_or(self.context.info.device_type)
    }

    /// Whether the host can write a buffer that kernels then read at full speed.
    pub(super) fn reads_host_memory(&self) -> bool {
        !self.is_discrete()
            && has_unified_memory(&self.context.info)
            && self.device().features().contains(Features::MAPPABLE_PRIMARY_BUFFERS)
    }

    pub(crate) fn is_same_device(&self, other: &Self) -> bool {
        self.device() == other.device()
    }

    pub(super) fn counts(&self) -> MutexGuard<'_, Counts> {
        lock(&self.counts)
    }

    pub(super) fn is_lost(&self) -> bool {
        self.context.lost.get().is_some()
    }

    pub(super) fn check_alive(&self) -> Result<(), GpuError> {
        if self.context.process != std::process::id() {
            return Err(GpuError::Unavailable(FORKED.into()));
        }
        self.context.lost.get().map_or(Ok(()), |why| Err(GpuError::Lost(why.clone())))
    }

    /// Runs wgpu calls, and returns as an error what they would report to the device's handler.
    pub(super) fn checked<R>(&self, calls: impl FnOnce() -> R) -> Result<R, GpuError> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        self.check_alive()?;
        let [validation, internal, memory] =
            [Validation, Internal, OutOfMemory].map(|filter| self.device().push_error_scope(filter));
        let result = calls();
        let [memory, internal, validation] =
            [memory, internal, validation].map(|scope| pollster::block_on(scope.pop()));
        if internal.is_some() || validation.is_some() {
            // On a lost device every call looks invalid, and only a wait reports the loss.
            self.poll(wgpu::PollType::wait_indefinitely())?;
        }
        match (memory, internal.or(validation)) {
            (Some(_), _) => Err(GpuError::OutOfMemory),
            (_, Some(error)) => {
                Err(GpuError::Refused(error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")))
            }
            _ => Ok(result),
        }
    }

    pub(super) fn poll(&self, until: wgpu::PollType) -> Result<(), GpuError> {
        self.check_alive()?;
        // wgpu panics if the driver loses the device during the wait.
        let polled = catch_unwind(AssertUnwindSafe(|| self.device().poll(until)));
        self.check_alive()?;
        match polled {
            Ok(Ok(_)) => Ok(()),
            _ => Err(GpuError::Lost("it stopped answering".into())),
        }
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Gpu").field(&self.name()).finish()
    }
}
