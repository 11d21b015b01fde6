//! The settings that tests and benchmarks may change, and what a handle counts for them.

use std::{collections::BTreeMap, time::Duration};

use super::tiles::Tile;
use crate::plan::GpuRates;

/// What the library otherwise decides, and faults to inject.
#[derive(Clone, Debug)]
pub struct Tuning {
    /// Has the adapter, a software one too, treated as one of this type.
    pub device_type: Option<wgpu::DeviceType>,
    /// Has `auto` take these for the adapter's rates, and measure nothing.
    pub rates: Option<GpuRates>,
    /// The bytes of host data that go to the kernels at once, if the budget allows.
    pub chunk_bytes: usize,
    /// The submissions that the host may be ahead by.
    pub in_flight: usize,
    /// See [`Gpu::memory_budget`](crate::Gpu::memory_budget).
    pub memory_budget: Option<usize>,
    /// The most f32 operations in a submission.
    pub work_limit: Option<u64>,
    /// The most workgroups along a dispatch's first axis.
    pub grid_width: Option<u32>,
    /// The order from which the top-k solver's products run on the device.
    pub smallest_for_solver: usize,
    /// Used wherever it can do the job.
    pub covariance_tile: Option<Tile>,
    /// Used for every projection.
    pub projection_tile: Option<Tile>,
    /// Keeps naga's bounds checks, loop counters and zeroing.
    pub checked_shaders: bool,
    /// Times each dispatch, for [`Counts::kernel_times`]. The host then waits for each submission.
    pub timestamps: bool,
    /// Fails allocations once buffers of this many bytes are in use.
    pub memory_limit: Option<usize>,
    /// Destroys the device after this many submissions.
    pub lose_device_after: Option<usize>,
    /// Silently leaves out a part of the submission that comes after this many.
    pub kill: Option<(usize, Part)>,
    /// Texts to replace, and with what, in the kernels that the device has yet to compile.
    pub miscompile: Vec<(&'static str, &'static str)>,
}

/// A part of a submission. Metal runs each as a command buffer of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Part {
    Uploads,
    Dispatches,
    Readbacks,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            device_type: None,
            rates: None,
            chunk_bytes: 64 << 20,
            in_flight: 3,
            memory_budget: None,
            work_limit: None,
            grid_width: None,
            smallest_for_solver: 2_000,
            covariance_tile: None,
            projection_tile: None,
            checked_shaders: false,
            timestamps: false,
            memory_limit: None,
            lose_device_after: None,
            kill: None,
            miscompile: Vec::new(),
        }
    }
}

/// What a handle has done, apart from checking kernels and measuring.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    /// The chunks that passes over the data have taken.
    pub chunks: usize,
    /// The command buffers that were submitted.
    pub submissions: usize,
    /// How often the host waited for the last of them, which leaves the GPU idle.
    pub drains: usize,
    /// The most operations in one of them.
    pub heaviest_submission: usize,
    /// The operations of each kernel, padding included.
    pub work: BTreeMap<&'static str, usize>,
    /// The buffers that were made, and not reused.
    pub buffers_made: usize,
    /// The most bytes in the device's buffers, idle or not.
    pub peak_bytes: usize,
    /// The bytes of data that went to the device.
    pub uploaded_bytes: usize,
    /// The bytes of anything that went through staging buffers.
    pub staged_bytes: usize,
    /// The bytes of results that came back.
    pub downloaded_bytes: usize,
    /// The GPU's time in each kernel.
    pub kernel_times: BTreeMap<&'static str, Duration>,
}

impl Counts {
    /// Returns how many came before it.
    pub(super) fn add_submission(&mut self, work: usize) -> usize {
        self.heaviest_submission = self.heaviest_submission.max(work);
        self.submissions += 1;
        self.submissions - 1
    }
}
