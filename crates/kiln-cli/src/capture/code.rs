//! Keeps a launch's compiled code, and its source where that is known.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::bail;
use kiln::build::{Binary, Bundle, Format};
use kiln_record::recording::lock;
use kiln_tune::capture::{Draft, Stored};

use super::server::{Program, Server};
use super::source::Original;
use super::wire::{Launch, flag, kind};

struct Image {
    process: u32,
    number: u64,
    module: Option<u64>,
}

/// The code that the CUDA driver has loaded. It waits in files, since there can be gigabytes.
pub struct Images {
    folder: PathBuf,
    all: Mutex<Vec<Image>>,
}

impl Images {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            all: Mutex::default(),
        }
    }

    fn file(&self, process: u32, number: u64) -> PathBuf {
        self.folder.join(format!("image-{process}-{number}"))
    }

    pub fn add(&self, process: u32, number: u64, bytes: &[u8]) {
        if fs::write(self.file(process, number), bytes).is_ok() {
            lock(&self.all).push(Image {
                process,
                number,
                module: None,
            });
        }
    }

    pub fn assign(&self, process: u32, module: u64, numbers: &[u64]) {
        let is_meant =
            |image: &&mut Image| image.process == process && numbers.contains(&image.number);
        for image in lock(&self.all).iter_mut().filter(is_meant) {
            image.module = Some(module);
        }
    }

    /// The images that have the kernel, from the newest: of its module, or else of none that is known.
    fn with_kernel(&self, process: u32, module: u64, symbol: &str) -> Vec<Vec<u8>> {
        let read = |owner| {
            let all = lock(&self.all);
            let own = all
                .iter()
                .rev()
                .filter(|image| (image.process, image.module) == (process, owner));
            let images = own.flat_map(|image| fs::read(self.file(process, image.number)));
            Vec::from_iter(
                images.filter(|bytes| memchr::memmem::find(bytes, symbol.as_bytes()).is_some()),
            )
        };
        Some(read(Some(module)))
            .filter(|images| !images.is_empty())
            .unwrap_or_else(|| read(None))
    }
}

/// The first of the images that has the kernel. The driver's cubin goes before the PTX that it is of.
fn binary_of(images: &[Vec<u8>], symbol: &str) -> anyhow::Result<Binary> {
    let (cubins, ptx): (Vec<_>, Vec<_>) = images
        .iter()
        .partition(|image| image.starts_with(b"\x7fELF"));
    let mut failure = anyhow::anyhow!("its code was not seen when the driver loaded it");
    for image in cubins.into_iter().chain(ptx) {
        match Binary::new("its code", &image[..]) {
            Ok(binary) if binary.signature(symbol).is_ok() => return Ok(binary),
            Ok(_) => {}
            Err(error) => failure = anyhow::anyhow!("{error}"),
        }
    }
    Err(failure)
}

/// Puts the code into `folder` and `draft`. Gives the name and the symbol of each of its variables.
pub fn keep(
    server: &Server,
    program: &Program,
    launch: &Launch,
    folder: &Path,
    draft: &mut Draft,
) -> anyhow::Result<Vec<(String, String)>> {
    let (symbol, is_opencl) = (
        String::from_utf8_lossy(&launch.symbol),
        launch.flags & flag::OPENCL != 0,
    );
    let told = fs::read(
        server
            .scratch
            .join(format!("{}-{:x}", program.process, launch.module)),
    );
    let mut original = told
        .as_ref()
        .ok()
        .and_then(|told| Original::from_kiln(told));
    let (file, bytes, variables);
    draft.kernel = symbol.clone().into();
    if is_opencl {
        let image = program
            .ask(kind::BINARY, &[], &[])?
            .parts
            .pop()
            .unwrap_or_default();
        if original.is_none() {
            original = Original::from_opencl(program);
        }
        if image.is_empty() && original.is_none() {
            bail!("the driver gives neither its source nor its binary");
        }
        // SAFETY: these are all the bytes that the driver wrote.
        let binary = unsafe { Binary::from_opencl("code.kiln", image) };
        (file, bytes, variables) = ("code.kiln", Bundle::from(binary).to_bytes(), Vec::new());
    } else {
        let images = server
            .images
            .with_kernel(program.process, launch.module, &symbol);
        let binary = binary_of(&images, &symbol)?;
        // What kiln gives NVRTC is no longer the user's source.
        if told.is_err() {
            original = Original::from_nvrtc(&server.scratch, program.process, &images);
        }
        let signature = binary.signature(&symbol)?;
        // Kernels of different files can share a name, and then only the symbol tells.
        if std::ptr::eq(binary.signature(signature.name())?, signature) {
            draft.kernel = signature.name().into();
        }
        file = if binary.format() == Format::Ptx {
            "code.ptx"
        } else {
            "code.cubin"
        };
        bytes = binary.image().to_vec();
        variables = Vec::from_iter(
            binary
                .variables()
                .map(|(name, symbol)| (name.into(), symbol.into())),
        );
    }
    draft.code = Stored::write(folder, file.into(), [anyhow::Ok(bytes)])?;
    if let Some(original) = original {
        match original.copy(folder, &draft.kernel, if is_opencl { "cl" } else { "cu" }) {
            Ok(build) => draft.source = Some(build),
            Err(error) => server.note(format!("the source is not kept: {error:#}")),
        }
    }
    Ok(variables)
}
