//! What the injected library and `kiln capture` say to each other. Both are compiled from this file
//! into one binary, so the format needs no version.
//!
//! The library opens a connection for each thing that it has to tell, and starts it with its process
//! id. After each of its messages it does what the command asks, until the command says `DONE`.

use std::io::{self, Read};

/// The variable that holds the path of the command's socket.
pub const SOCKET: &str = "KILN_CAPTURE_SOCKET";
/// The variable that names the folder in which a program's builds are described.
pub const SOURCES: &str = "KILN_CAPTURE_SOURCES";
/// The variable that holds how many milliseconds to wait for the device.
pub const PATIENCE: &str = "KILN_CAPTURE_PATIENCE";

/// What a message is. Its words are given first, and after a semicolon its parts.
pub mod kind {
    /// Ends a message's requests, or answers one.
    pub const DONE: u64 = 0;
    /// ; why a launch or a request failed.
    pub const FAILED: u64 = 1;

    /// ; a kernel's symbol. Answered with an [`answer`](super::answer).
    pub const NAME: u64 = 2;
    /// ; the symbol of a kernel that is about to run. Answered with an [`answer`](super::answer).
    pub const OFFER: u64 = 3;
    /// A number for it; code that the CUDA driver has loaded.
    pub const IMAGE: u64 = 4;
    /// A module, and the numbers of the images that it was made of.
    pub const OWNER: u64 = 5;
    /// A [`Launch`](super::Launch) that can start. Answered with whether to send `AFTER`.
    pub const BEFORE: u64 = 6;
    /// The launch has ended.
    pub const AFTER: u64 = 7;
    /// ; a reason why some launches are not offered.
    pub const NOTE: u64 = 8;

    /// An address or an OpenCL buffer, an offset and a length. Answered with those bytes.
    pub const READ: u64 = 9;
    /// Rising addresses. Answered with the start and the end of each allocation that holds any.
    pub const ALLOCATIONS: u64 = 10;
    /// ; a variable's symbol. Answered with its address and its size.
    pub const VARIABLE: u64 = 11;
    /// Answered with the OpenCL program's source and its options.
    pub const SOURCE: u64 = 12;
    /// Answered with the OpenCL program's binary.
    pub const BINARY: u64 = 13;
    /// ; statements to run if the program has a Python interpreter.
    pub const PYTHON: u64 = 14;
}

/// What the command thinks of a kernel.
pub mod answer {
    pub const OTHER_KERNEL: u64 = 0;
    pub const NOT_THIS_LAUNCH: u64 = 1;
    pub const WANTED: u64 = 2;
    /// A launch has been taken, and no more need be offered.
    pub const FINISHED: u64 = 3;
}

#[derive(Default)]
pub struct Message {
    pub kind: u64,
    pub words: Vec<u64>,
    pub parts: Vec<Vec<u8>>,
}

impl Message {
    pub fn new(kind: u64, words: &[u64], parts: &[&[u8]]) -> Self {
        Self {
            kind,
            words: words.to_vec(),
            parts: parts.iter().map(|part| part.to_vec()).collect(),
        }
    }

    pub fn word(&self, index: usize) -> u64 {
        self.words.get(index).copied().unwrap_or(0)
    }

    pub fn part(&self, index: usize) -> &[u8] {
        self.parts.get(index).map_or(&[], Vec::as_slice)
    }

    pub fn send(&self, mut write: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let head = [self.kind, self.words.len() as u64, self.parts.len() as u64];
        let lengths = self.parts.iter().map(|part| part.len() as u64);
        let numbers = head.into_iter().chain(self.words.clone()).chain(lengths);
        write(Vec::from_iter(numbers.map(u64::to_ne_bytes)).as_flattened())?;
        self.parts.iter().try_for_each(|part| write(part))
    }

    pub fn receive(mut from: impl Read) -> io::Result<Self> {
        let mut numbers = |count: u64| {
            let mut numbers = vec![[0; 8]; count as usize];
            from.read_exact(numbers.as_flattened_mut())?;
            io::Result::Ok(Vec::from_iter(numbers.into_iter().map(u64::from_ne_bytes)))
        };
        let head = numbers(3)?;
        let (words, lengths) = (numbers(head[1])?, numbers(head[2])?);
        let part = |length| {
            let mut part = vec![0; length as usize];
            from.read_exact(&mut part).map(|()| part)
        };
        Ok(Self {
            kind: head[0],
            words,
            parts: lengths.into_iter().map(part).collect::<io::Result<_>>()?,
        })
    }
}

/// What an argument is.
pub mod argument {
    /// Its bytes are the value.
    pub const VALUE: u64 = 0;
    /// Its bytes are the size that OpenCL was given with no value: local memory, or a null buffer.
    pub const SIZE: u64 = 1;
    /// Its bytes are an OpenCL buffer and its size.
    pub const BUFFER: u64 = 2;
    /// It was not set by `clSetKernelArg`.
    pub const UNSEEN: u64 = 3;
}

/// The bits of [`Launch::flags`].
pub mod flag {
    pub const OPENCL: u64 = 1;
    pub const COOPERATIVE: u64 = 2;
    pub const IN_GRAPH: u64 = 4;
    /// The program has made a texture or surface object, which this launch may use.
    pub const HAS_TEXTURES: u64 = 8;
    pub const HAS_OFFSET: u64 = 16;
}

/// A launch, as the driver was given it. A size that it was not given is zero.
#[derive(Clone, Default)]
pub struct Launch {
    pub symbol: Vec<u8>,
    pub device: Vec<u8>,
    /// A `CUmodule` or a `cl_program`.
    pub module: u64,
    pub flags: u64,
    pub shared_bytes: u64,
    /// In blocks on CUDA, and in threads on OpenCL.
    pub size: [u64; 3],
    pub block: [u64; 3],
    pub cluster: [u64; 3],
    /// Each [`argument`] with its bytes.
    pub arguments: Vec<(u64, Vec<u8>)>,
}

impl From<Launch> for Message {
    fn from(launch: Launch) -> Self {
        let (kinds, values): (Vec<_>, Vec<_>) = launch.arguments.into_iter().unzip();
        let numbers = [launch.module, launch.flags, launch.shared_bytes];
        let triples = [numbers, launch.size, launch.block, launch.cluster];
        Self {
            kind: kind::BEFORE,
            words: [triples.as_flattened(), &kinds].concat(),
            parts: [vec![launch.symbol, launch.device], values].concat(),
        }
    }
}

impl From<Message> for Launch {
    fn from(message: Message) -> Self {
        let [[module, flags, shared_bytes], size, block, cluster] =
            [0, 3, 6, 9].map(|at| [0, 1, 2].map(|index| message.word(at + index)));
        let mut parts = message.parts.into_iter();
        Self {
            symbol: parts.next().unwrap_or_default(),
            device: parts.next().unwrap_or_default(),
            module,
            flags,
            shared_bytes,
            size,
            block,
            cluster,
            arguments: message.words.into_iter().skip(12).zip(parts).collect(),
        }
    }
}
