//! Before its first use on a device, a kernel runs on small, hard inputs, and must agree with the CPU.
//!
//! The inputs lie far from zero, come in both layouts, and have edges that are ragged or that allow
//! vector loads. Every dispatch is folded, and a kernel that reports NaN must find one.

mod trial;

use trial::{Case, Trial};

use super::{
    Gpu,
    commands::Commands,
    shader::{Kernel, Operation},
    tuning::Tuning,
};
use crate::{
    Error, GpuError, Result,
    data::{Arithmetic, Kind},
    runtime::try_for_each,
};

impl Gpu {
    /// Runs the check that each kernel passes before its first use, for every kernel that this device
    /// could be given. Returns how many there are, or [`GpuError::FailedCheck`] for one that fails.
    pub fn check_kernels(&self) -> Result<usize> {
        let mut kernels = Kernel::all_for(self);
        try_for_each(&mut kernels, true, |kernel| self.pipeline(*kernel).map(drop))?;
        Ok(kernels.len())
    }
}

pub(super) fn run(gpu: &Gpu, kernel: Kernel) -> Result<()> {
    let tuning = Tuning {
        device_type: gpu.tuning.device_type,
        checked_shaders: gpu.tuning.checked_shaders,
        miscompile: gpu.tuning.miscompile.clone(),
        covariance_tile: kernel.tile(),
        projection_tile: kernel.tile(),
        grid_width: Some(2),
        ..Tuning::default()
    };
    let gpu = &Gpu { on_trial: Some(kernel), ..gpu.tuned(tuning) };
    let fail = |fault: String| Err(GpuError::FailedCheck { kernel: kernel.to_string(), fault }.into());
    let is_single = kernel.arithmetic == Arithmetic::F32
        || kernel.operation == Operation::Standardize { output: Kind::F32 };
    let tolerance = if is_single { 1e-5 } else { 1e-12 };
    let reports_nan = kernel.element.is_float()
        && !matches!(kernel.operation, Operation::Covariance { .. } | Operation::Reduce | Operation::Expand);

    let layouts = [(false, false), (false, true), (true, false), (true, true)];
    let cases =
        layouts.map(|(is_ragged, is_column_major)| Case { is_ragged, is_column_major, has_nan: false });
    let with_nan = reports_nan.then_some(Case { has_nan: true, ..cases[2] });
    for case in cases.into_iter().chain(with_nan) {
        match Trial::new(&Commands::new(gpu, kernel.arithmetic, None)?, kernel, case)?.error() {
            Err(Error::OutOfRange) if case.has_nan => {}
            Ok(_) if case.has_nan => return fail("it missed a NaN".into()),
            Ok(error) if error <= tolerance => {}
            Ok(error) => return fail(format!("its result was off by a share of {error:.0e}")),
            Err(Error::OutOfRange) => return fail("its result was not finite".into()),
            Err(Error::Gpu(GpuError::Unfinished)) => {
                return fail("some of its workgroups did not run".into());
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
