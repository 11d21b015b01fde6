//! Finding a device, and the handle that everything else works through.

use std::{
    collections::HashMap,
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst},
    },
};

use super::{buffers::Pool, dispatch::Stopwatch, shader::Kernel, tuning::Tuning};
use crate::{GpuError, Result, plan::GpuSpeed};

/// A wgpu device, with the pipelines and buffers that are reused on it. Clones share them.
///
/// Most programs need none: [`Backend::Auto`](crate::Backend::Auto) and
/// [`Backend::Gpu`](crate::Backend::Gpu) use [`Gpu::shared`].
#[derive(Clone)]
pub struct Gpu {
    pub(super) context: Arc<Context>,
    pub(super) tuning: Arc<Tuning>,
    pub(super) submissions: Arc<AtomicUsize>,
}

pub(super) struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub info: wgpu::AdapterInfo,
    pub limits: wgpu::Limits,
    pub layout: OnceLock<wgpu::BindGroupLayout>,
    /// By kernel, and by whether it is the checked build.
    pub pipelines: Mutex<HashMap<(Kernel, bool), wgpu::ComputePipeline>>,
    pub pool: Arc<Pool>,
    pub stopwatch: Mutex<Stopwatch>,
    pub lost: Arc<OnceLock<String>>,
    /// A device that is inherited through `fork` hangs.
    pub process: u32,
}

/// Drivers are reported to crash on concurrent instance creation and on a device dropped at exit,
/// so there is one of each, and it is never dropped.
static SHARED: Mutex<Option<Result<Gpu, GpuError>>> = Mutex::new(None);
static INSTANCE: OnceLock<wgpu::Instance> = OnceLock::new();

const FORKED: &str = "a forked process cannot use its parent's GPU";

/// Takes no lock: a forked child may have inherited one from a thread that it does not have.
fn check_not_forked() -> Result<(), GpuError> {
    static FIRST_TO_ASK: AtomicU32 = AtomicU32::new(0);
    match FIRST_TO_ASK.compare_exchange(0, std::process::id(), SeqCst, SeqCst) {
        Err(first) if first != std::process::id() => Err(GpuError::Unavailable(FORKED.into())),
        _ => Ok(()),
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Gpu {
    /// The process's own device, on the fastest adapter. It is made on first use, and again if lost.
    pub fn shared() -> Result<Self> {
        check_not_forked()?;
        let mut shared = lock(&SHARED);
        shared.take_if(|gpu| gpu.as_ref().is_ok_and(|gpu| gpu.context.lost.get().is_some()));
        let gpu = shared.get_or_insert_with(|| Self::open(|_| ())).clone()?;
        gpu.check_alive()?;
        Ok(gpu)
    }

    /// Every adapter that wgpu finds, software ones too.
    pub fn adapters() -> Vec<wgpu::AdapterInfo> {
        if check_not_forked().is_err() {
            return Vec::new();
        }
        let adapters = pollster::block_on(instance().enumerate_adapters(wgpu::Backends::all()));
        adapters.iter().map(wgpu::Adapter::get_info).collect()
    }

    pub(crate) fn is_shared_started() -> bool {
        // If it is locked, another thread is probably starting it. Small jobs must not wait.
        SHARED.try_lock().is_ok_and(|shared| shared.is_some())
    }

    /// Works on the caller's device, whose error handlers stay as they are.
    ///
    /// It needs wgpu's default limits and no feature. With `SHADER_F64` it can compute in f64.
    pub fn from_device(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let context = Context {
            info: device.adapter_info(),
            limits: device.limits(),
            layout: OnceLock::new(),
            pipelines: Mutex::default(),
            pool: Arc::default(),
            stopwatch: Mutex::default(),
            lost: Arc::default(),
            process: std::process::id(),
            device,
            queue,
        };
        Self { context: Arc::new(context), tuning: Arc::default(), submissions: Arc::default() }
    }

    /// A new device with the adapter's own limits, as far as `adjust` leaves them.
    pub(crate) fn open(adjust: impl FnOnce(&mut wgpu::DeviceDescriptor<'_>)) -> Result<Self, GpuError> {
        let adapter = adapter()?;
        let mut descriptor = wgpu::DeviceDescriptor {
            label: Some("wgpca"),
            required_features: adapter.features()
                & (wgpu::Features::SHADER_F64 | wgpu::Features::TIMESTAMP_QUERY),
            required_limits: adapter.limits(),
            ..Default::default()
        };
        adjust(&mut descriptor);
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|error| GpuError::Unavailable(error.to_string()))?;
        let gpu = Self::from_device(device, queue);
        // Error scopes miss a lost device, and wgpu panics on any error that nothing captures.
        let (lost, failed) = (gpu.context.lost.clone(), gpu.context.lost.clone());
        gpu.device().set_device_lost_callback(move |reason, message| {
            _ = lost.set(format!("{reason:?} {message}").trim().to_lowercase())
        });
        gpu.device().on_uncaptured_error(Arc::new(move |error| _ = failed.set(error.to_string())));
        Ok(gpu)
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
        format!("{} ({:?})", self.context.info.name, self.context.info.backend)
    }

    /// Whether shaders can compute in f64. Only Vulkan offers that.
    pub fn has_f64(&self) -> bool {
        self.context.info.backend == wgpu::Backend::Vulkan
            && self.device().features().contains(wgpu::Features::SHADER_F64)
    }

    /// Whether the adapter runs on the CPU. [`Backend::Auto`](crate::Backend::Auto) never uses one.
    pub fn is_software(&self) -> bool {
        self.context.info.device_type == wgpu::DeviceType::Cpu
    }

    pub(super) fn is_discrete(&self) -> bool {
        self.context.info.device_type == wgpu::DeviceType::DiscreteGpu
    }

    /// `None` for a software adapter.
    pub(crate) fn speed(&self) -> Option<GpuSpeed> {
        let assumed = if self.is_discrete() { GpuSpeed::DISCRETE } else { GpuSpeed::INTEGRATED };
        let speed = self.tuning.speed.or((!self.is_software()).then_some(assumed))?;
        Some(GpuSpeed { f64_slowdown: speed.f64_slowdown.filter(|_| self.has_f64()), ..speed })
    }

    pub(super) fn is_same_device(&self, other: &Self) -> bool {
        self.device() == other.device()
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
            self.wait(None)?;
        }
        match (memory, internal.or(validation)) {
            (Some(_), _) => Err(GpuError::OutOfMemory),
            (_, Some(error)) => {
                Err(GpuError::Refused(error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")))
            }
            _ => Ok(result),
        }
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Gpu").field(&self.name()).finish()
    }
}

fn instance() -> &'static wgpu::Instance {
    INSTANCE.get_or_init(|| {
        // No memory budget is set: wgpu would check it against the small host-visible heap, and
        // lose the device over a staging buffer that could have gone elsewhere.
        let descriptor = wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        };
        wgpu::Instance::new(descriptor.with_env())
    })
}

pub(crate) fn adapter() -> Result<wgpu::Adapter, GpuError> {
    let options = wgpu::RequestAdapterOptions {
        power_preference: wgpu::PowerPreference::HighPerformance,
        ..Default::default()
    };
    pollster::block_on(instance().request_adapter(&options))
        .map_err(|_| GpuError::Unavailable("found no Vulkan, Metal or DX12 adapter".into()))
}
