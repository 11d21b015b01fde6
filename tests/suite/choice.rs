//! Which device a job is given: by its name, and by what `auto` measures.

use wgpca::{
    Backend, Error, Gpu, GpuError, Keep, Model, Pca, Precision, Scaling,
    tuning::{self, GpuRates, Tuning},
    wgpu::DeviceType,
};

use crate::{
    Machine,
    contract::check,
    devices::{UNBEATABLE, discrete, own_device, tuned, unbeatable},
    generate::{correlated, single, with_spectrum},
};

tests![
    auto_takes_only_hardware_that_wins,
    repeated_calls_lead_to_one_measurement,
    the_redo_chooses_afresh_f64,
    batches_share_one_choice,
    a_gpu_can_be_named,
];

fn with_rates(rates: GpuRates) -> Gpu {
    tuned(Tuning { rates: Some(rates), ..discrete() })
}

fn auto_takes_only_hardware_that_wins(_: &Machine) {
    let x = single(&correlated(300, 5, 12));
    let fit = |gpu: Gpu| Pca::new(2).gpu(&gpu).fit(&x).unwrap();
    let on_gpu = fit(with_rates(UNBEATABLE));
    assert_eq!(
        (on_gpu.backend(), on_gpu.device(), on_gpu.cpu_reason()),
        (Backend::Gpu, &*Gpu::shared().unwrap().name(), None)
    );
    assert!(
        fit(with_rates(GpuRates { latency: 1.0, ..UNBEATABLE })).cpu_reason().unwrap().contains("faster")
    );
    let software = tuned(Tuning { device_type: Some(DeviceType::Cpu), ..unbeatable() });
    assert!(fit(software).cpu_reason().unwrap().contains("software"));
}

fn repeated_calls_lead_to_one_measurement(_: &Machine) {
    let (pca, x) = (Pca::new(2).gpu(&own_device(discrete())), single(&correlated(8_000, 600, 13)));
    let is_unmeasured = |model: Model| model.cpu_reason().is_some_and(|reason| reason.contains("too small"));
    let tiny = || is_unmeasured(pca.fit(&x.view((0, 0), (20, 5))).unwrap());
    assert!((0..100).all(|_| tiny()));
    let mut repeated =
        (0..1_000).map(|_| wgpca::Threads::new(1.try_into().unwrap()).run(|| pca.fit(&x).unwrap()));
    assert!(!repeated.all(is_unmeasured));
    assert!(pca.fit(&x.view((0, 0), (20, 5))).unwrap().cpu_reason().unwrap().contains("measured"));

    let gpu = Gpu::shared().unwrap();
    let (of_gpu, of_cpu, _) = tuning::measure(&gpu).unwrap();
    let rates =
        [of_gpu.latency, of_gpu.upload, of_gpu.readback, of_gpu.flops, of_cpu.flops, of_cpu.bandwidth];
    assert!(rates.iter().all(|rate| rate.is_normal()) && (of_gpu.f64_flops > 0.0) == gpu.has_f64());
}

fn the_redo_chooses_afresh_f64(_: &Machine) {
    let x = single(&with_spectrum(500, &[1.0, 1e-7], 9));
    for (rates, first, redo) in [
        (UNBEATABLE, true, Backend::Gpu),
        (GpuRates { f64_flops: 1.0, ..UNBEATABLE }, true, Backend::Cpu),
        (GpuRates { flops: 1.0, ..UNBEATABLE }, false, Backend::Gpu),
    ] {
        let gpu = with_rates(rates);
        let auto = Machine { backend: Backend::Auto, ..Machine::on(gpu.clone()) };
        let model = check(&auto, &x, Keep::All, Scaling::Center);
        assert_eq!((model.backend(), model.precision()), (redo, Precision::Double));

        tuning::take_counts(&gpu);
        let streamed = auto.centred(Keep::All).fit_batches(2, |stream| stream.push(&x)).unwrap();
        let passes_on_gpu = usize::from(first) + usize::from(redo == Backend::Gpu);
        assert_eq!((streamed.backend(), tuning::take_counts(&gpu).chunks), (redo, passes_on_gpu));
    }
}

/// By itself, only the longer batch would repay the GPU's latency.
fn batches_share_one_choice(_: &Machine) {
    let (x, gpu) =
        (single(&correlated(60_000, 64, 14)), with_rates(GpuRates { latency: 5e-4, ..UNBEATABLE }));
    let (long, short, pca) = (x.rows(0, 50_000), x.rows(50_000, 10_000), Pca::new(2).gpu(&gpu));
    let uploaded_rows = || tuning::take_counts(&gpu).uploaded_bytes / (4 * 64);
    wgpca::Threads::new(1.try_into().unwrap()).run(|| {
        let model = pca.fit(&short).unwrap();
        assert_eq!((model.transform(&long).map(drop), model.transform(&short).map(drop)), (Ok(()), Ok(())));
        assert_eq!(uploaded_rows(), 50_000);

        for (batches, on_gpu) in [([long, short], 60_000), ([short, long], 0)] {
            let (mut stream, model) = (pca.stream(64).unwrap(), model.clone().with_expected_rows(60_000));
            stream.expect_rows(60_000);
            batches.iter().for_each(|batch| stream.push(batch).unwrap());
            assert_eq!(uploaded_rows(), on_gpu);
            batches.iter().for_each(|batch| drop(model.transform(batch).unwrap()));
            assert_eq!(uploaded_rows(), on_gpu);
        }

        // A stream of unknown length moves to the GPU once, and stays.
        let mut stream = pca.stream(64).unwrap();
        [short, long, short].iter().for_each(|batch| stream.push(batch).unwrap());
        assert_eq!(uploaded_rows(), 60_000);
    });
}

fn a_gpu_can_be_named(_: &Machine) {
    let (x, shared) = (single(&correlated(300, 5, 15)), Gpu::shared().unwrap());
    let labels =
        Gpu::adapters().into_iter().map(|adapter| format!("{} ({:?})", adapter.name, adapter.backend));
    let number = labels.collect::<Vec<_>>().iter().position(|label| *label == shared.name()).unwrap();
    for name in [number.to_string(), shared.name()[1..].to_uppercase()] {
        assert_eq!(Gpu::named(&name).unwrap().device(), shared.device());
        assert_eq!(Pca::new(2).backend(Backend::Gpu).device(&name).fit(&x).unwrap().device(), shared.name());
    }
    let is_unknown = |error| matches!(error, Error::Gpu(GpuError::NoSuchDevice { choices, .. }) if choices.contains(&shared.name()));
    assert!(is_unknown(Pca::new(2).device("99").fit(&x).unwrap_err()));
    let model = Pca::new(2).device("no such").backend(Backend::Cpu).fit(&x).unwrap();
    assert!(is_unknown(model.with_backend(Backend::Gpu).with_device("nor this").transform(&x).unwrap_err()));
}
