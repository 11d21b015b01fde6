//! Inputs and earlier outputs survive whatever happens.

use std::io::{Read, Write};

use crate::folder::*;

fn with_model() -> Folder {
    let folder = Folder::new().with("t.csv", SAMPLE).with("s.csv", "earlier");
    folder.printed("fit t.csv -o m.st");
    folder
}

/// Enough for several batches.
fn many_rows() -> String {
    "1.7,70,1000\n1.6,50,3000\n".repeat(800_000)
}

#[track_caller]
fn assert_untouched(folder: &Folder) {
    assert_eq!((folder.read("t.csv"), folder.read("s.csv")), (SAMPLE.into(), "earlier".into()));
    assert!(folder.names().iter().all(|name| !name.starts_with('.')), "{:?}", folder.names());
}

#[test]
fn no_output_replaces_an_input() {
    let folder = with_model();
    std::fs::hard_link(folder.path("t.csv"), folder.path("link.csv")).unwrap();
    for arguments in
        ["fit t.csv --scores ./t.csv", "fit t.csv --report link.csv", "transform m.st t.csv -o m.st"]
    {
        folder.refuses(arguments, &["it is an input"]);
    }
    let redirected = folder
        .command("fit --scores t.csv")
        .stdin(std::fs::File::open(folder.path("t.csv")).unwrap())
        .output();
    assert_eq!(redirected.unwrap().status.code(), Some(1));
    folder.refuses("fit t.csv --scores new.csv --report ./new.csv", &["two outputs"]);
    folder.refuses("fit t.csv -o s.csv", &["--scores"]);
    folder.refuses("fit t.csv --scores s.parquet", &[".npy"]);
    folder.refuses("fit t.csv --scores s.csv --report absent/r.html", &["cannot write absent"]);
    assert_untouched(&folder);
}

#[test]
fn a_late_error_leaves_the_earlier_file() {
    let folder = with_model().with("late.csv", many_rows() + "1,2,oops\n");
    folder.refuses("transform m.st late.csv -o s.csv", &["line 1600001"]);
    assert_untouched(&folder);
}

#[test]
fn a_closed_pipe_ends_quietly_and_loses_no_file() {
    let folder = with_model().with("many.csv", many_rows());
    for arguments in [
        "transform m.st many.csv",
        "fit many.csv --scores - -o new.st",
        "check m.st many.csv --confidence 0.001 -o all.npy",
    ] {
        let mut child = folder.command(arguments).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(
            output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("error"),
            "{arguments}"
        );
    }
    assert_eq!(folder.json("info new.st")["n_rows"], 1_600_000);
    assert!(folder.path("all.npy").exists());
}

/// A transform that has written rows, and waits for more input.
fn in_mid_write(folder: &Folder) -> std::process::Child {
    let mut child = folder.command("transform m.st - -o s.csv").spawn().unwrap();
    let has_written =
        |name: &String| name.starts_with('.') && folder.path(name).metadata().unwrap().len() > 1_000;
    while !folder.names().iter().any(has_written) {
        child.stdin.as_mut().unwrap().write_all(many_rows().as_bytes()).unwrap();
    }
    child
}

#[test]
fn a_killed_command_leaves_the_earlier_file() {
    let folder = with_model();
    let mut child = in_mid_write(&folder);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(folder.read("s.csv"), "earlier");
}

#[cfg(unix)]
fn shell(folder: &Folder, script: &str) -> std::process::Output {
    let mut command = std::process::Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_wgpca")]).current_dir(folder.path(".")).output().unwrap()
}

#[test]
#[cfg(unix)]
fn an_interrupt_leaves_nothing_behind() {
    let folder = with_model();
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        let mut child = in_mid_write(&folder);
        let _open = child.stdin.take();
        shell(&folder, &format!("kill -{signal} {}", child.id()));
        assert_eq!(std::os::unix::process::ExitStatusExt::signal(&child.wait().unwrap()), Some(signal));
        assert_untouched(&folder);
    }
}

#[test]
#[cfg(unix)]
fn a_full_disk_leaves_the_earlier_file() {
    let folder = with_model().with("many.csv", many_rows());
    let output = shell(&folder, "trap '' XFSZ; ulimit -f 100; exec \"$0\" fit many.csv --scores s.csv");
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("error: cannot write s.csv"));
    assert_untouched(&folder);
}

#[test]
#[cfg(target_os = "linux")]
fn a_memory_cap_gives_the_answer_or_an_error() {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut row = || Vec::from_iter((0..700).map(|_| rng.f32().to_string())).join(",") + "\n";
    let folder = with_model().with("x.csv", String::from_iter((0..900).map(|_| row())));
    let fit = "fit x.csv --header no -k 150 --backend cpu --scores s.csv";
    let mut refusals = 0;
    // It starts above what loading the program takes. Many threads would each reserve address space.
    for kilobytes in std::iter::successors(Some(60_000), |cap| Some(cap + cap / 5)) {
        let script =
            format!("ulimit -v {kilobytes}; RUST_BACKTRACE=1 RAYON_NUM_THREADS=32 timeout 60 \"$0\" {fit}");
        let output = shell(&folder, &script);
        if output.status.success() {
            break;
        }
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.contains("not enough memory"),
            "{kilobytes}: {message}"
        );
        assert_untouched(&folder);
        refusals += 1;
    }
    let capped = numbers(&folder.read("s.csv"), 0);
    folder.printed(fit);
    assert!(refusals > 0);
    assert_close(capped.as_slice(), numbers(&folder.read("s.csv"), 0).as_slice(), 1e-9);
}
