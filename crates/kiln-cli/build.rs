//! Compiles the library that `kiln profile` injects, so that the command can carry it inside.
//! Cargo cannot make one package's binary depend on a shared library, so this calls rustc itself:
//! first for kiln-record, and then for `inject/`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=inject");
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
    Ok(())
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
