//! Generates the bindings of kiln-sys from the headers that `./dev setup` unpacks.
//!
//! `cargo xtask generate` rewrites them, and `cargo xtask check` fails if that would change a file.
//! `cargo xtask layers` checks the imports of the crate `kiln`.

mod compatible;
mod cuda;
mod cudart;
mod emit;
mod header;
mod layers;
mod layout;
mod opencl;
mod toolkit;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let write = match std::env::args().nth(1).as_deref() {
        Some("generate") => true,
        Some("check") => false,
        Some("layers") => return layers::check(&root.join("crates/kiln/src")),
        _ => bail!("usage: cargo xtask generate|check|layers"),
    };
    let cuda_include = root.join(".deps/cuda13/nvidia/cu13/include");
    let opencl_include = root.join(".deps/opencl-headers/nvidia/cu13/include");
    ensure!(
        cuda_include.is_dir() && opencl_include.is_dir(),
        "the pinned headers are missing; run `./dev setup`"
    );

    let driver = cuda::bindings(&cuda_include)?;
    let releases = cudart::releases(&root)?;
    let mut files = Vec::new();
    for (name, header) in cudart::tables(&releases, &driver)? {
        files.push(("src", name, emit::bindings(&header)?));
    }
    // Each release checks the shared structs too, against its own headers.
    for release in &releases {
        let layouts = layout::table(&release.header, layout::runtime_name);
        files.push(("tests/sys", format!("cudart_{}", release.major), layouts));
    }
    for (name, header) in [
        ("cuda", driver),
        ("nvrtc", toolkit::nvrtc(&cuda_include)?),
        ("nvjitlink", toolkit::nvjitlink(&cuda_include)?),
        ("cupti", toolkit::cupti(&cuda_include)?),
        ("opencl", opencl::bindings(&opencl_include)?),
    ] {
        files.push(("src", name.into(), emit::bindings(&header)?));
        let layouts = layout::table(&header, layout::c_name);
        files.push(("tests/sys", name.into(), layouts));
    }

    for (_, name, body) in files.iter().filter(|(folder, ..)| *folder == "src") {
        let path = root.join(format!("crates/kiln-sys/src/generated/{name}.rs"));
        if path.exists() {
            compatible::check(&fs::read_to_string(path)?, body).with_context(|| name.clone())?;
        }
    }
    for (folder, name, body) in files.iter().filter(|(.., body)| !body.is_empty()) {
        let file = format!("crates/kiln-sys/{folder}/generated/{name}.rs");
        let text = format!("// Written by `cargo xtask generate`. Do not edit.\n\n{body}");
        let path = root.join(&file);
        if write {
            fs::write(&path, text).with_context(|| file.clone())?;
        } else {
            ensure!(
                fs::read_to_string(&path).with_context(|| file.clone())? == text,
                "{file} differs from what the headers give; run `cargo xtask generate`"
            );
        }
    }
    Ok(())
}
