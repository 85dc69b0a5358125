//! Tells `kiln capture` what a module was built from, which the driver alone cannot.
//!
//! Each module gets a file, named for the process and its handle, in the folder that the command
//! names. The file has pairs of a key and a value, and a NUL after each.

use std::ffi::OsStr;
use std::path::Path;

use crate::Backend;
use crate::backend::compile::Origin;
use crate::format::{Compiler, Unit};
use crate::vocabulary::ModuleHandle;

pub(super) fn tell(backend: Backend, module: ModuleHandle, origin: &Origin) {
    if let Some(folder) = std::env::var_os("KILN_CAPTURE_SOURCES") {
        let name = format!("{}-{:x}", std::process::id(), module.address());
        // Without this file, the capture has the compiled code. An empty one replaces that of an
        // earlier module with this handle.
        let _ = std::fs::write(
            Path::new(&folder).join(name),
            describe(backend, origin).unwrap_or_default(),
        );
    }
}

fn describe(backend: Backend, origin: &Origin) -> Option<Vec<u8>> {
    let units = Vec::from_iter(
        origin
            .source
            .units
            .iter()
            .filter(|(own, _)| *own == backend),
    );
    let [(_, Unit::Text(text))] = units[..] else {
        return None;
    };
    let options = origin.options.compiler.for_backend(backend).ok()?;
    let text = options.with_pre_includes(text);
    let mut bytes = Vec::new();
    let mut add = |key: &str, value: &dyn AsRef<OsStr>| {
        bytes.extend(
            [
                key.as_bytes(),
                b"\0",
                value.as_ref().as_encoded_bytes(),
                b"\0",
            ]
            .concat(),
        );
    };
    add("name", &text.name);
    add("text", &&*text.content);
    text.folder.iter().for_each(|folder| add("folder", folder));
    for folder in &options.include_dirs {
        add("include_dir", &kiln_source::includes::absolute(folder));
    }
    for (name, value) in &options.defines {
        add("define", &format!("{name}={value}"));
    }
    options
        .instances
        .iter()
        .for_each(|name| add("instance", name));
    options.flags().for_each(|flag| add("flag", &flag));
    if let Some(arch) = options.raw_arch.or(origin.options.arch) {
        add("flag", &format!("-arch={arch}"));
    }
    options
        .standards
        .iter()
        .for_each(|standard| add("std", &standard.to_string()));
    options
        .max_registers
        .iter()
        .for_each(|cap| add("max_registers", &cap.to_string()));
    let switches = [
        ("nvcc", options.compiler == Compiler::Nvcc),
        ("fast_math", options.fast_math),
        ("debug", options.debug),
        ("line_info", options.line_info),
        ("lto", options.lto),
    ];
    for (key, _) in switches.into_iter().filter(|(_, is_on)| *is_on) {
        add(key, &"");
    }
    Some(bytes)
}
