//! Listing, naming and timing GPUs. Each test says what must happen both with an adapter and without.

use serde_json::Value;

use crate::folder::*;

/// The name of adapter 0, as `devices` lists it.
fn first_adapter() -> Option<String> {
    let printed = Folder::new().printed("devices");
    assert!(printed.starts_with("cpu") && printed.contains("\ngpu"), "{printed}");
    Some(printed.split_once("gpu  0  ")?.1.rsplit_once(": ")?.0.lines().next()?.to_owned())
}

#[test]
fn a_gpu_is_named_by_the_flag_or_the_variable() {
    let (folder, fit) = (Folder::new().with("wine.csv", WINE), "fit wine.csv -k 2 --precision single");
    let Some(name) = first_adapter() else {
        folder.refuses(&format!("{fit} --backend gpu --device 0"), &["no GPU is available"]);
        return assert_eq!(folder.json(&format!("{fit} --device 0"))["backend"], "cpu");
    };
    let word = name.split_whitespace().next().unwrap();
    for device in ["0", &word.to_uppercase()] {
        let json = folder.json(&format!("{fit} --backend gpu --device {device} -o model"));
        assert!(json["device"].as_str().unwrap().starts_with(word), "{json}");
    }
    for command in [fit, "transform model wine.csv", "check model wine.csv", "bench"] {
        folder.refuses(&format!("{command} --device 99"), &["`99`", "0: ", word]);
    }
    let with_variable = |flags: &str| {
        folder
            .command(&format!("{fit} --backend gpu {flags}"))
            .env("WGPCA_DEVICE", "nonesuch")
            .output()
            .unwrap()
    };
    assert!(String::from_utf8_lossy(&with_variable("").stderr).contains("`nonesuch`"));
    assert!(with_variable("--device 0").status.success());

    let passed_over = folder.run(&format!("{fit} --device 0"), b"");
    assert!(String::from_utf8_lossy(&passed_over.stderr).contains("ran on the CPU: the job is too small"));
}

#[test]
fn bench_times_each_job_and_checks_its_answers() {
    let (json, has_gpu) = (Folder::new().json("bench"), first_adapter().is_some());
    let jobs = json["jobs"].as_array().unwrap();
    assert_eq!((jobs.len(), json["gpu"].is_string()), (7, has_gpu));
    for job in jobs {
        assert!(
            job["cpu_seconds"].as_f64().unwrap() > 0.0 && job["gpu_seconds"].is_f64() == has_gpu,
            "{job}"
        );
        assert_eq!(job["agrees"], if has_gpu { Value::Bool(true) } else { Value::Null });
        assert!(job["auto"] == "cpu" || json["is_software"] == false, "{job}");
    }
}
