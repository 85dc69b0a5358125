//! Takes the launch that the program has offered: its code, its arguments and its memory.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, bail};
use kiln::Backend;
use kiln_tune::capture::{Argument, Draft};
use tempfile::TempDir;

use super::code;
use super::memory::{Memory, Torch};
use super::search::shown;
use super::server::{Program, Server};
use super::wire::{Launch, answer, argument, flag};

/// A capture's files, all but its job.
pub struct Taken {
    pub folder: TempDir,
    pub draft: Draft,
    pub backend: Backend,
    pub symbol: String,
    pub flags: u64,
    pub process: u32,
    /// When the launch had ended, in nanoseconds from 1970.
    pub moment: u64,
}

/// The program is left waiting for its last answer.
pub fn take(server: &Server, program: &Program) -> anyhow::Result<Taken> {
    // Inside a graph, Python's lock may be held by a thread that waits for the launch. So ask now.
    let torch = Torch::ask(program, &server.scratch).unwrap_or_else(|error| {
        server.note(format!(
            "PyTorch's tensors are not known, so whole allocations are kept: {error}"
        ));
        Torch::default()
    });
    program.release(answer::WANTED);
    let launch = Launch::from(program.receive().context("the launch cannot be captured")?);
    let name = shown(&String::from_utf8_lossy(&launch.symbol));
    read(server, program, launch, &torch).with_context(|| format!("`{name}` cannot be captured"))
}

fn read(
    server: &Server,
    program: &Program,
    launch: Launch,
    torch: &Torch,
) -> anyhow::Result<Taken> {
    let has = |flag| launch.flags & flag != 0;
    if has(flag::HAS_OFFSET) {
        bail!("it has a global offset, which a job cannot give");
    }
    let folder = tempfile::tempdir_in(&server.drafts)?;
    let sizes = |sizes: [u64; 3]| {
        let mut sizes = Vec::from_iter(sizes.into_iter().take_while(|&size| size > 0));
        while !has(flag::OPENCL) && sizes.len() > 1 && sizes.pop_if(|last| *last == 1).is_some() {}
        sizes
    };
    let mut draft = Draft::default();
    draft.device = String::from_utf8_lossy(&launch.device).into();
    (draft.is_global, draft.cooperative) = (has(flag::OPENCL), has(flag::COOPERATIVE));
    [draft.size, draft.block, draft.cluster] =
        [launch.size, launch.block, launch.cluster].map(sizes);
    draft.shared_bytes = launch.shared_bytes;

    let mut memory = Memory::new(program, folder.path(), server.max_bytes);
    let backend = if has(flag::OPENCL) {
        Backend::OpenCl
    } else {
        Backend::Cuda
    };
    let variables = code::keep(server, program, &launch, folder.path(), &mut draft)?;
    if backend == Backend::Cuda {
        draft.variables = memory.read_variables(&variables)?;
        memory.follow(&launch, torch)?;
    }
    for (index, (kind, bytes)) in launch.arguments.iter().enumerate() {
        let words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes));
        draft.args.push(match (*kind, &words[..]) {
            (argument::BUFFER, &[buffer, bytes]) => {
                Argument::Pointer(memory.buffer(buffer, bytes)?, 0)
            }
            (argument::SIZE, &[bytes]) => Argument::Size(bytes),
            (argument::VALUE, &[word]) if bytes.len() == 8 => memory
                .pointer(word)
                .unwrap_or_else(|| Argument::Bytes(bytes.clone())),
            (argument::VALUE, _) => Argument::Bytes(bytes.clone()),
            _ => bail!(
                "argument {index} is not set, or is shared virtual memory, which a job cannot give"
            ),
        });
    }

    program.release(1);
    program.receive()?;
    let moment = SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos() as u64;
    draft.memory = memory.read_again()?;
    Ok(Taken {
        folder,
        draft,
        backend,
        symbol: String::from_utf8_lossy(&launch.symbol).into(),
        flags: launch.flags,
        process: program.process,
        moment,
    })
}
