//! Turns the README and every page under `docs/` into doctests.
//!
//! A `rust` block with a `main` runs as it is. Any other is a fragment, and is given the names that
//! the guide's first program defines, so that the pages need no hidden lines.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const BEFORE: &str = "# use kiln::prelude::*; \
    let kiln_manual::Scene { folder: _folder, device, stream, source, saxpy, n, mut x, mut y } = \
    kiln_manual::Scene::new()?;\n";
const AFTER: &str = "# Ok::<(), Box<dyn std::error::Error>>(())\n";

fn with_whole_examples(page: &str) -> String {
    let (mut text, mut lines) = (String::new(), page.lines());
    while let Some(line) = lines.next() {
        text += &format!("{line}\n");
        if line.starts_with("```rust") {
            let block = lines.by_ref().take_while(|line| *line != "```");
            let code: String = block.map(|line| format!("{line}\n")).collect();
            // A doctest would drop a `#[test]` unseen, so it is called instead.
            let test = code
                .strip_prefix("#[test]\nfn ")
                .and_then(|rest| Some((rest.split_once('(')?.0, rest)));
            let code = test.map_or(code.clone(), |(name, rest)| {
                format!("fn {rest}{name}()?;\n")
            });
            text += &match code.contains("fn main(") {
                true => format!("{code}```\n"),
                false => format!("{BEFORE}{code}{AFTER}```\n"),
            };
        }
    }
    text
}

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    let mut pages = vec![PathBuf::from("../../README.md")];
    for entry in fs::read_dir("../../docs")? {
        pages.push(entry?.path());
    }
    pages.retain(|page| page.extension() == Some("md".as_ref()));
    pages.sort();

    let mut modules = String::new();
    for page in pages {
        let stem = page.file_stem().map_or(Path::new(""), Path::new);
        let copy = out.join(stem).with_extension("md");
        fs::write(&copy, with_whole_examples(&fs::read_to_string(&page)?))?;
        let name = stem.to_string_lossy().to_lowercase().replace('-', "_");
        modules += &format!("#[doc = include_str!({copy:?})]\nmod {name} {{}}\n");
    }
    fs::write(out.join("pages.rs"), modules)?;
    // The example of a bundle includes this file, and is only compiled.
    fs::write(out.join("saxpy.kiln"), [])?;

    // Most examples have only an OpenCL kernel, which a CUDA device would refuse.
    println!("cargo::rustc-env=KILN_DEVICE=opencl");
    println!("cargo::rerun-if-changed=../../README.md");
    println!("cargo::rerun-if-changed=../../docs");
    Ok(())
}
