//! `wgpca devices`.

use std::io::{self, Write};

use anyhow::Result;
use wgpca::{Gpu, wgpu::DeviceType};

pub fn run() -> Result<()> {
    let (mut stdout, adapters) = (io::stdout(), Gpu::adapters());
    writeln!(stdout, "cpu  {} threads", rayon::current_num_threads())?;
    if adapters.is_empty() {
        writeln!(stdout, "gpu  none: found no Vulkan, Metal or DX12 adapter")?;
    }
    for adapter in adapters {
        let kind = match adapter.device_type {
            DeviceType::DiscreteGpu => "discrete",
            DeviceType::IntegratedGpu => "integrated",
            DeviceType::VirtualGpu => "virtual",
            DeviceType::Cpu => "software, used only under --backend gpu",
            DeviceType::Other => "of unknown kind",
        };
        writeln!(stdout, "gpu  {}: {}, {kind}", adapter.name, adapter.backend)?;
    }
    Ok(())
}
