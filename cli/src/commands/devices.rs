//! `wgpca devices`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use wgpca::{Gpu, wgpu::DeviceType};

#[derive(clap::Args)]
pub struct Arguments {
    /// Run every kernel on every GPU, and compare its results with the CPU's. It can take minutes
    #[arg(long)]
    check: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (mut stdout, adapters) = (io::stdout(), Gpu::adapters());
    writeln!(stdout, "cpu  {} threads", rayon::current_num_threads())?;
    if adapters.is_empty() {
        writeln!(stdout, "gpu  none: found no Vulkan, Metal or DX12 adapter")?;
    }
    let mut failures = 0;
    for (number, adapter) in adapters.iter().enumerate() {
        let kind = match adapter.device_type {
            DeviceType::DiscreteGpu => "discrete",
            DeviceType::IntegratedGpu => "integrated",
            DeviceType::VirtualGpu => "virtual",
            DeviceType::Cpu => "software, used only under --backend gpu",
            DeviceType::Other => "of unknown kind",
        };
        writeln!(stdout, "gpu  {number}  {}: {}, {kind}", adapter.name, adapter.backend)?;
        if arguments.check {
            let outcome = Gpu::named(&number.to_string()).and_then(|gpu| gpu.check_kernels());
            failures += usize::from(outcome.is_err());
            match outcome {
                Ok(kernels) => writeln!(stdout, "        passed: all {kernels} kernels agree with the CPU")?,
                Err(error) => writeln!(stdout, "        failed: {error}")?,
            }
        }
    }
    ensure!(failures == 0, "{failures} of the {} adapters failed the check", adapters.len());
    Ok(())
}
