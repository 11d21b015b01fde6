//! Inputs and earlier outputs survive whatever happens.

use std::{
    io::{Read, Write},
    process::Command,
};

use crate::folder::*;

const EARLIER: &str = "PC1\n0.5\n";

fn with_model() -> Folder {
    let folder = Folder::new().with("t.csv", SAMPLE).with("s.csv", EARLIER);
    folder.printed("fit t.csv -o m.st");
    folder
}

/// Enough for several batches.
fn many_rows() -> String {
    "1.7,70,1000\n1.6,50,3000\n".repeat(800_000)
}

#[track_caller]
fn assert_untouched(folder: &Folder) {
    assert_eq!((folder.read("t.csv"), folder.read("s.csv")), (SAMPLE.into(), EARLIER.into()));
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
    folder.refuses("fit t.csv --scores s.xlsx", &[".npy"]);
    folder.refuses("fit t.csv --scores s.csv --report absent/r.html", &["cannot write absent"]);
    assert_untouched(&folder);
}

#[test]
fn a_pattern_after_an_output_flag_replaces_no_shard() {
    let array = crate::arrays::npy("<f8", &[5, 3], npyz::Order::Fortran, sample().iter().copied());
    let precise = SAMPLE.replace(".5", ".523456789012");
    let folder = with_model().with("notes.txt", "To do").with("plots/scree.svg", SAMPLE);
    let folder =
        folder.with("a.csv", SAMPLE).with("b.csv", SAMPLE).with("a.npy", &array).with("b.npy", &array);
    let folder = folder.with("part1.csv", &precise).with("part2.csv", &precise).with("a.parquet", "PAR1");
    let folder = folder.with("east.csv", &precise).with("west.csv", &precise);
    for name in ["r1.csv", "r2.csv", "r1.npy", "r2.npy"] {
        folder.printed(&format!("reconstruct m.st t.csv -o {name}"));
    }
    let contents = || Vec::from_iter(folder.names().iter().map(|name| std::fs::read(folder.path(name)).ok()));
    let before = contents();
    for arguments in [
        "fit --report a.csv b.csv",
        "fit --scores a.csv b.csv",
        "fit --scores a.npy b.npy",
        "fit --scores a.parquet b.csv",
        "fit t.csv --scores notes.txt",
        "fit t.csv --report m.st",
        "fit t.csv --plots plots",
        "transform m.st -o a.csv b.csv",
        "check m.st -o a.csv b.csv",
        "reconstruct m.st -o a.csv b.csv",
        "reconstruct m.st -o a.npy b.npy",
        "reconstruct m.st -o east.csv west.csv",
        "reconstruct m.st part2.csv -o part1.csv",
        "reconstruct m.st t.csv -o east.csv",
        "reconstruct m.st t.csv -o s.csv",
        "reconstruct m.st -o r1.csv r2.csv",
        "fit --scores r1.npy r2.npy",
        "fit t.csv --scores a.npy",
    ] {
        folder.refuses(arguments, &["--force"]);
        assert_eq!(contents(), before, "{arguments}");
    }
    folder.printed("fit --force --scores a.csv b.csv");
    assert!(folder.read("a.csv").starts_with("name,PC1,"));
    folder.refuses("fit --force --scores b.csv b.csv", &["it is an input"]);
}

#[test]
fn a_command_replaces_its_own_outputs() {
    let array = crate::arrays::npy("<f8", &[5, 3], npyz::Order::Fortran, sample().iter().copied());
    let folder = Folder::new().with("t.csv", SAMPLE).with("t.npy", array).with("s.csv", "");
    for keep in [3, 1, 2] {
        folder.printed(&format!("fit t.csv -k {keep} -o m.st --scores s.csv --report r.html --plots ."));
        for command in ["transform", "reconstruct", "check"] {
            for (input, output) in [("t.csv", "csv"), ("t.csv", "tsv"), ("t.npy", "npy")] {
                folder.printed(&format!("{command} m.st {input} -o {command}.{output}"));
            }
        }
        assert_eq!(numbers(&folder.read("transform.csv"), 1).ncols(), keep);
    }
}

#[test]
fn rebuilt_rows_are_known_again_whatever_their_input() {
    let precise = SAMPLE.replace(".5", ".523456789012");
    let folder = Folder::new().with("t.csv", &precise).with("holes.csv", precise.replace("1.62", ""));
    folder.printed("fit t.csv --missing drop -o m.st");
    for (arguments, output) in
        [("-o r.csv t.csv", "r.csv"), ("t.csv -o t2.csv", "t2.csv"), ("holes.csv -o r.csv", "r.csv")]
    {
        for _ in 0..2 {
            folder.printed(&format!("reconstruct m.st {arguments}"));
        }
        let printed = folder.printed(&format!("reconstruct m.st {}", arguments.replace(output, "-")));
        assert_close(numbers(&folder.read(output), 1).as_slice(), numbers(&printed, 1).as_slice(), 0.0);
    }
    assert_fits(&folder.json("fit t2.csv"), &numbers(&precise, 1), 1e-9);
}

#[test]
fn a_late_error_leaves_the_earlier_file() {
    let folder = with_model().with("late.csv", many_rows() + "1,2,oops\n");
    folder.refuses("transform m.st late.csv -o s.csv", &["line 1600001"]);
    assert_untouched(&folder);
}

#[test]
fn a_file_that_is_cut_between_two_passes_is_an_error() {
    let folder = with_model().with("many.csv", many_rows());
    let mut child = folder.command("fit many.csv --scores - -o new.st").spawn().unwrap();
    // The scores start after the first pass, and then wait for room in the pipe.
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 10]).unwrap();
    let file = std::fs::File::options().write(true).open(folder.path("many.csv")).unwrap();
    file.set_len(many_rows().len() as u64 - 24).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("many.csv: it changed while it was read"));
    assert!(!folder.path("new.st").exists());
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
fn in_mid_write(folder: &Folder, prepare: impl Fn(&mut Command)) -> std::process::Child {
    let mut command = folder.command("transform m.st - -o s.csv");
    prepare(&mut command);
    let mut child = command.spawn().unwrap();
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
    let mut child = in_mid_write(&folder, |_| ());
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(folder.read("s.csv"), EARLIER);
}

#[cfg(unix)]
fn shell(folder: &Folder, script: &str) -> std::process::Output {
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_wgpca")]).current_dir(folder.path(".")).output().unwrap()
}

/// The tests may themselves have been started with signals ignored.
#[cfg(unix)]
#[allow(unsafe_code, reason = "a child's signal is set")]
fn with_action(signal: libc::c_int, action: libc::sighandler_t) -> impl Fn(&mut Command) {
    // SAFETY: `signal` may be called between fork and exec.
    move |command| unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, move || {
            libc::signal(signal, action);
            Ok(())
        });
    }
}

#[test]
#[cfg(unix)]
fn a_hang_up_under_nohup_stops_nothing() {
    let folder = with_model();
    let mut child = in_mid_write(&folder, with_action(libc::SIGHUP, libc::SIG_IGN));
    shell(&folder, &format!("kill -HUP {}", child.id()));
    child.stdin.as_mut().unwrap().write_all(many_rows().as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
    assert!(folder.read("s.csv").starts_with("PC1,PC2,PC3\n"));
}

#[test]
#[cfg(unix)]
fn an_interrupt_leaves_nothing_behind() {
    let folder = with_model();
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        let mut child = in_mid_write(&folder, with_action(signal, libc::SIG_DFL));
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
