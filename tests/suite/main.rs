//! The integration tests. Most run once on each backend.
//!
//! With no adapter the GPU ones show as ignored, or fail if `WGPCA_REQUIRE_GPU=1`.

/// A module's `TESTS`: functions that take the [`Machine`] to run on.
macro_rules! tests {
    ($($test:ident),+ $(,)?) => {
        pub(crate) const TESTS: &[crate::Test] = &[$((concat!(module_path!(), "::", stringify!($test)), $test)),+];
    };
}

mod allocation;
mod analysis;
mod bad_input;
mod bytes;
mod cases;
#[cfg(feature = "gpu")]
mod choice;
mod columns;
mod contract;
#[path = "../../examples/common/mod.rs"]
mod datasets;
#[cfg(feature = "gpu")]
mod devices;
#[cfg(feature = "gpu")]
mod faults;
mod files;
mod generate;
mod genotypes;
mod grid;
mod hard_data;
mod missing_values;
mod other_crates;
mod parts;
mod progress;
mod properties;
mod reference;
#[cfg(feature = "gpu")]
mod resident;
mod solvers;
mod sparse;
mod streams;
mod textbook;
#[cfg(feature = "gpu")]
mod traffic;
mod weights;
mod wide_streams;

use libtest_mimic::{Arguments, Completion, Trial};
use wgpca::{Backend, Keep, Pca, Scaling};

type Test = (&'static str, fn(&Machine));

#[derive(Clone)]
struct Machine {
    backend: Backend,
    /// With the backend and the device set.
    configure: std::sync::Arc<dyn Fn(Pca) -> Pca + Send + Sync>,
    has_f64: bool,
}

impl Machine {
    fn cpu() -> Self {
        Self { backend: Backend::Cpu, configure: std::sync::Arc::new(|pca| pca), has_f64: true }
    }

    #[cfg(feature = "gpu")]
    fn on(gpu: wgpca::Gpu) -> Self {
        Self {
            backend: Backend::Gpu,
            has_f64: gpu.has_f64(),
            configure: std::sync::Arc::new(move |pca| pca.gpu(&gpu)),
        }
    }

    fn gpu() -> Result<Self, String> {
        #[cfg(feature = "gpu")]
        return wgpca::Gpu::shared().map(Self::on).map_err(|error| error.to_string());
        #[cfg(not(feature = "gpu"))]
        Err("built without the `gpu` feature".into())
    }

    fn pca(&self, keep: impl Into<Keep>) -> Pca {
        (self.configure)(Pca::new(keep).backend(self.backend))
    }

    fn centred(&self, keep: impl Into<Keep>) -> Pca {
        self.pca(keep).scaling(Scaling::Center)
    }
}

/// What a test needs of its machine.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Cpu,
    Gpu,
    GpuWithF64,
}

fn trial((name, test): Test, needs: Needs) -> Trial {
    let name = format!(
        "{}::{}",
        if needs == Needs::Cpu { "cpu" } else { "gpu" },
        name.trim_start_matches("suite::")
    );
    Trial::ignorable_test(name, move || {
        let machine = match if needs == Needs::Cpu { Ok(Machine::cpu()) } else { Machine::gpu() } {
            Ok(machine) if needs == Needs::GpuWithF64 && !machine.has_f64 => {
                return Ok(Completion::ignored_with("the adapter has no f64"));
            }
            Ok(machine) => machine,
            Err(why) if std::env::var("WGPCA_REQUIRE_GPU").is_ok_and(|value| value == "1") => {
                return Err(why.into());
            }
            Err(why) => return Ok(Completion::ignored_with(why)),
        };
        test(&machine);
        Ok(Completion::Completed)
    })
}

fn main() {
    let on_both = [
        analysis::TESTS,
        files::TESTS,
        missing_values::TESTS,
        other_crates::TESTS,
        parts::TESTS,
        progress::TESTS,
        streams::TESTS,
        wide_streams::TESTS,
        columns::TESTS,
        weights::TESTS,
        bad_input::TESTS,
        bytes::TESTS,
        cases::TESTS,
        genotypes::TESTS,
        grid::TESTS,
        hard_data::TESTS,
        properties::TESTS,
        solvers::TESTS,
        sparse::TESTS,
        textbook::TESTS,
    ];
    let mut trials = Vec::new();
    // By convention, a test of f64 input says so in its name.
    let on_gpu =
        |test: Test| trial(test, if test.0.contains("f64") { Needs::GpuWithF64 } else { Needs::Gpu });
    for test in on_both.concat() {
        trials.extend([trial(test, Needs::Cpu), on_gpu(test)]);
    }
    // A GPU would write out every zero of these.
    let huge: [Test; 3] = [
        ("sparse::categories_with_equal_counts", sparse::categories_with_equal_counts),
        ("sparse::mixed_units_keep_their_small_components", sparse::mixed_units_keep_their_small_components),
        ("sparse::nothing_stored_at_all", sparse::nothing_stored_at_all),
    ];
    trials.extend([allocation::TESTS, &huge].concat().into_iter().map(|test| trial(test, Needs::Cpu)));
    let slow: Test = ("streams::more_than_four_billion_rows", streams::more_than_four_billion_rows);
    trials.extend([trial(slow, Needs::Cpu), on_gpu(slow)].map(|trial| trial.with_ignored_flag(true)));
    #[cfg(feature = "gpu")]
    trials.extend(
        [choice::TESTS, devices::TESTS, faults::TESTS, resident::TESTS, traffic::TESTS]
            .concat()
            .into_iter()
            .map(on_gpu),
    );
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
