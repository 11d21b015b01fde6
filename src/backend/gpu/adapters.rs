//! Finding an adapter by its number or name, and the one device that the process keeps on each.

use std::sync::{
    Arc, Mutex, OnceLock,
    atomic::{AtomicU32, Ordering::SeqCst},
};

use wgpu::{DeviceType, Features};

use super::{
    Gpu, budget,
    device::{FORKED, has_unified_memory, label},
    pool::lock,
    self_check,
};
use crate::{GpuError, Result};

/// Drivers are reported to crash on concurrent instance creation and on a device dropped at exit,
/// so there is one instance, and a device is dropped only once it is lost.
static INSTANCE: OnceLock<wgpu::Instance> = OnceLock::new();
/// The process that first looked for an adapter.
static FIRST_TO_ASK: AtomicU32 = AtomicU32::new(0);
static OPENED: Mutex<Vec<Opened>> = Mutex::new(Vec::new());

struct Opened {
    /// As it was asked for: empty for the fastest adapter.
    name: String,
    adapter: Option<usize>,
    gpu: Result<Gpu, GpuError>,
}

impl Gpu {
    /// Works on the caller's device, whose error handlers stay as they are.
    ///
    /// It needs wgpu's default limits and no feature. With `SHADER_F64` it can compute in f64.
    pub fn from_device(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        Self::new(device, queue, None, self_check::run)
    }

    /// The process's own device, on the adapter that the variable `WGPCA_DEVICE` names as for
    /// [`Gpu::named`], or else on the fastest. It is made on first use, and again if lost.
    pub fn shared() -> Result<Self> {
        Self::named("")
    }

    /// The process's own device on one adapter. `name` is its number in [`Gpu::adapters`], from 0 to
    /// 99, or else any part of its name or graphics API, in any letter case. The first match wins.
    /// An empty name gives [`Gpu::shared`].
    ///
    /// ```no_run
    /// let pca = wgpca::Pca::new(2).gpu(&wgpca::Gpu::named("RTX 4090")?);
    /// # Ok::<(), wgpca::Error>(())
    /// ```
    pub fn named(name: &str) -> Result<Self> {
        check_not_forked()?;
        let name: &str = if name.is_empty() { &default_name() } else { name };
        let mut opened = lock(&OPENED);
        opened.retain(|opened| !opened.gpu.as_ref().is_ok_and(Gpu::is_lost));
        if let Some(earlier) = opened.iter().find(|opened| opened.name == name) {
            return Ok(earlier.gpu.clone()?);
        }
        let found = find(name);
        let adapter = found.as_ref().ok().map(|(number, _)| *number);
        let gpu = found.and_then(|(_, found)| match opened.iter().find(|opened| opened.adapter == adapter) {
            Some(under_another_name) => under_another_name.gpu.clone(),
            None => open(&found, |_| ()),
        });
        opened.push(Opened { name: name.to_owned(), adapter, gpu: gpu.clone() });
        Ok(gpu?)
    }

    /// Every adapter that wgpu finds, software ones too.
    pub fn adapters() -> Vec<wgpu::AdapterInfo> {
        check_not_forked().map_or(Vec::new(), |()| adapters().iter().map(wgpu::Adapter::get_info).collect())
    }

    /// The devices that [`Gpu::shared`] and [`Gpu::named`] have made in this process, each once.
    pub fn opened() -> Vec<Self> {
        let mut gpus = Vec::<Self>::new();
        if FIRST_TO_ASK.load(SeqCst) == std::process::id() {
            for gpu in lock(&OPENED).iter().flat_map(|opened| &opened.gpu) {
                if !gpus.iter().any(|listed| listed.is_same_device(gpu)) {
                    gpus.push(gpu.clone());
                }
            }
        }
        gpus
    }

    /// [`Gpu::shared`], if that takes no time.
    pub(crate) fn shared_if_started() -> Option<Self> {
        // If it is locked, another thread is probably starting a device. Small jobs must not wait.
        let (opened, name) = (OPENED.try_lock().ok()?, default_name());
        let gpu = opened.iter().find(|opened| opened.name == name)?.gpu.as_ref().ok()?;
        gpu.check_alive().is_ok().then(|| gpu.clone())
    }
}

pub(super) fn default_name() -> String {
    std::env::var("WGPCA_DEVICE").unwrap_or_default()
}

/// Takes no lock: a forked child may have inherited one from a thread that it does not have.
fn check_not_forked() -> Result<(), GpuError> {
    match FIRST_TO_ASK.compare_exchange(0, std::process::id(), SeqCst, SeqCst) {
        Err(first) if first != std::process::id() => Err(GpuError::Unavailable(FORKED.into())),
        _ => Ok(()),
    }
}

fn adapters() -> Vec<wgpu::Adapter> {
    let instance = INSTANCE.get_or_init(|| {
        // wgpu's own memory budget stays off: it would be checked against the small host-visible
        // heap, and lose the device over a staging buffer that could have gone elsewhere.
        let descriptor = wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        };
        wgpu::Instance::new(descriptor.with_env())
    });
    pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()))
}

/// The adapter of this name, after its number.
pub(super) fn find(name: &str) -> Result<(usize, wgpu::Adapter), GpuError> {
    let mut adapters = adapters();
    let infos = adapters.iter().map(wgpu::Adapter::get_info);
    let number = number_of(name, &infos.map(|info| (label(&info), info.device_type)).collect::<Vec<_>>())?;
    Ok((number, adapters.swap_remove(number)))
}

fn number_of(name: &str, adapters: &[(String, DeviceType)]) -> Result<usize, GpuError> {
    use DeviceType::{Cpu, DiscreteGpu, IntegratedGpu, Other, VirtualGpu};
    if adapters.is_empty() {
        return Err(GpuError::Unavailable("found no Vulkan, Metal or DX12 adapter".into()));
    }
    let (wanted, mut adapters) = (name.trim().to_lowercase(), adapters.iter());
    let listed: Vec<String> =
        adapters.clone().enumerate().map(|(number, (label, _))| format!("{number}: {label}")).collect();
    let number = match wanted.parse() {
        // A longer number is part of a name, like 4090.
        Ok(number @ 0..100) => (number < adapters.len()).then_some(number),
        _ if wanted.is_empty() => [DiscreteGpu, IntegratedGpu, Other, VirtualGpu, Cpu]
            .iter()
            .find_map(|fastest| adapters.clone().position(|(_, kind)| kind == fastest)),
        _ => adapters.position(|(label, _)| label.to_lowercase().contains(&wanted)),
    };
    number.ok_or_else(|| GpuError::NoSuchDevice { name: name.to_owned(), choices: listed.join("; ") })
}

/// A new device with the adapter's own limits, as far as `adjust` leaves them.
pub(super) fn open(
    adapter: &wgpu::Adapter,
    adjust: impl FnOnce(&mut wgpu::DeviceDescriptor<'_>),
) -> Result<Gpu, GpuError> {
    let mut wanted = Features::SHADER_F64 | Features::TIMESTAMP_QUERY;
    wanted.set(Features::MAPPABLE_PRIMARY_BUFFERS, has_unified_memory(&adapter.get_info()));
    let mut descriptor = wgpu::DeviceDescriptor {
        label: Some("wgpca"),
        required_features: adapter.features() & wanted,
        required_limits: adapter.limits(),
        ..Default::default()
    };
    adjust(&mut descriptor);
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
        .map_err(|error| GpuError::Unavailable(error.to_string()))?;
    let gpu = Gpu::new(device, queue, budget::memory_of(adapter), self_check::run);
    // Error scopes miss a lost device, and wgpu panics on any error that nothing captures.
    let (lost, failed) = (gpu.context.lost.clone(), gpu.context.lost.clone());
    gpu.device().set_device_lost_callback(move |reason, message| {
        _ = lost.set(format!("{reason:?} {message}").trim().to_lowercase())
    });
    gpu.device().on_uncaptured_error(Arc::new(move |error| _ = failed.set(error.to_string())));
    Ok(gpu)
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    #[test]
    fn an_adapter_is_named_by_its_number_or_part_of_its_name() {
        let adapters = [
            ("Intel(R) UHD Graphics 770 (Vulkan)", DeviceType::IntegratedGpu),
            ("NVIDIA GeForce RTX 4090 (Vulkan)", DeviceType::DiscreteGpu),
            ("NVIDIA GeForce RTX 4090 (Dx12)", DeviceType::DiscreteGpu),
        ]
        .map(|(label, kind)| (label.to_owned(), kind));
        for (name, number) in
            [("", 1), ("0", 0), (" 2", 2), ("4090", 1), ("770", 0), ("intel", 0), ("DX12", 2)]
        {
            assert_eq!(number_of(name, &adapters), Ok(number), "{name}");
        }
        for name in ["4", "Radeon"] {
            let message = number_of(name, &adapters).unwrap_err().to_string();
            assert!(message.contains(name) && message.contains("1: NVIDIA"), "{message}");
        }
        assert_matches!(number_of("0", &[]), Err(GpuError::Unavailable(_)));
    }
}
