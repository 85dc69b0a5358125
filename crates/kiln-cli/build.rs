//! Compiles the library that `kiln profile` injects, so that the command can carry it inside.
//! Cargo cannot make one package's binary depend on a shared library, so this calls rustc itself:
//! first for kiln-record, and then for `inject/`. It does the same for the driver that
//! `kiln emulate` gives a program, in `libcuda/`, and for the watcher of NVRTC in `audit/`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=inject");
    println!("cargo::rerun-if-changed=libcuda");
    println!("cargo::rerun-if-changed=audit");
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return Ok(());
    }
    let out = PathBuf::from(variable("OUT_DIR"));
    let sources = out.join("kiln-record");
    for (name, text) in kiln_record::SOURCE_FILES {
        let file = sources.join(name);
        fs::create_dir_all(file.parent().unwrap_or(&sources))?;
        fs::write(file, text)?;
    }
    let record = rustc(&sources.join("lib.rs"), "kiln_record", "rlib", &out).status()?;
    assert!(record.success(), "kiln-record did not compile");
    let inject = rustc("inject/lib.rs".as_ref(), "kiln_inject", "cdylib", &out)
        .args(["--extern=kiln_record", "-L"])
        .arg(&out)
        .arg("-Cstrip=symbols")
        // Its thread and exit handlers outlive a loader that unloads its layers.
        .arg("-Clink-arg=-Wl,-z,nodelete")
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .status()?;
    assert!(inject.success(), "the injected library did not compile");

    fs::write(
        out.join("exports.rs"),
        format!("export!({});", Vec::from_iter(driver_symbols()).join(" ")),
    )?;
    let libcuda = rustc("libcuda/lib.rs".as_ref(), "kiln_libcuda", "cdylib", &out)
        .args(["-Cstrip=symbols", "-Copt-level=0"])
        .arg("-Clink-arg=-Wl,-z,nodelete,-Bsymbolic,-soname,libcuda.so.1")
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .status()?;
    assert!(libcuda.success(), "libcuda did not compile");

    let audit = rustc("audit/lib.rs".as_ref(), "kiln_audit", "cdylib", &out)
        .arg("-Cstrip=symbols")
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .status()?;
    assert!(audit.success(), "the audit library did not compile");
    Ok(())
}

/// Each function of the driver, under its first name too, and as a program calls it that has a
/// default stream for each thread.
fn driver_symbols() -> BTreeSet<String> {
    let mut symbols = BTreeSet::new();
    for (name, _) in kiln_sys::cuda::Api::functions() {
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let ending = if has(&[
            "Async",
            "cuStream",
            "Launch",
            "EventRecord",
            "Upload",
            "WithParams",
            "apResources",
        ]) {
            "_ptsz"
        } else if has(&["cuMemcpy", "cuMemset"]) {
            "_ptds"
        } else {
            ""
        };
        for name in [name, name.split('_').next().unwrap_or(name)] {
            symbols.extend([name.to_owned(), format!("{name}{ending}")]);
        }
    }
    symbols
}

fn rustc(root: &Path, name: &str, crate_type: &str, out: &Path) -> Command {
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .arg(root)
        .args(["--crate-name", name, "--crate-type", crate_type])
        .args(["--edition=2024", "--cap-lints=allow"])
        .args(["-Copt-level=2", "-Ctarget-feature=-crt-static"])
        .args(["--target", &variable("TARGET"), "--out-dir"])
        .arg(out);
    rustc
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
