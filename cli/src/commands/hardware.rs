//! The flags that say where a command runs.

use wgpca::Backend;

#[derive(clap::Args)]
#[group(id = "hardware")]
pub struct Hardware {
    /// auto, gpu or cpu
    #[arg(long, value_name = "B", default_value_t)]
    pub backend: Backend,

    #[command(flatten)]
    pub device: Device,
}

#[derive(clap::Args)]
#[group(id = "which device")]
pub struct Device {
    /// The GPU, by its number in `wgpca devices` or part of its name [default: $WGPCA_DEVICE, or the fastest]
    #[arg(long = "device", value_name = "GPU")]
    name: Option<String>,
}

impl Device {
    pub fn is_named(&self) -> bool {
        self.name.is_some() || std::env::var_os("WGPCA_DEVICE").is_some()
    }

    /// Empty for the default.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }
}
