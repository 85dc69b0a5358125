//! Runs one launch on the emulator or on a GPU.

use std::error::Error;

use kiln::build::{Binary, JitOptions};
use kiln::launch::ArgList;
use kiln::prelude::*;
use kiln::signature::Type;
use kiln_emulator::{Checks, Clock, Kernel, Launch, Memory, Report};

use crate::images::Picture;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A seeded generator (SplitMix64).
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

#[derive(Clone)]
pub enum Arg {
    /// The low bytes of this are a number or a null pointer.
    Value(u64),
    Input(Vec<u8>),
    /// This many bytes of zeros, which are read back.
    Output(usize),
    /// This many bytes that nothing has written.
    Fresh(usize),
    Image(Picture),
}

pub fn words(values: impl IntoIterator<Item = u32>) -> Vec<u8> {
    values.into_iter().flat_map(u32::to_le_bytes).collect()
}

#[derive(Clone)]
pub struct Job {
    pub kernel: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub cooperative: bool,
    pub args: Vec<Arg>,
}

pub fn memory(checks: Checks) -> Memory {
    Memory::new(1 << 30, checks)
}

/// PTX with line information.
pub fn compile(source: &Source, options: BuildOptions) -> Result<String> {
    let binary = source.compile("compute_80".parse()?, &options.line_info(true))?;
    Ok(String::from_utf8(binary.image().to_vec())?)
}

pub fn pack(kernel: &Kernel, values: &[u64]) -> Vec<u8> {
    let mut packed = Vec::new();
    for (parameter, value) in kernel.parameters().iter().zip(values) {
        packed.resize(parameter.offset, 0);
        packed.extend(value.to_le_bytes().iter().cycle().take(parameter.size));
    }
    packed
}

impl Job {
    pub fn new(kernel: &str, blocks: u32, threads: u32, args: impl Into<Vec<Arg>>) -> Self {
        Self {
            kernel: kernel.into(),
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            shared_bytes: 0,
            cooperative: false,
            args: args.into(),
        }
    }

    /// The outputs' bytes, and what the kernel printed.
    pub fn emulate(
        &self,
        module: &kiln_emulator::Module,
        memory: &Memory,
    ) -> std::result::Result<(Vec<u8>, String), Report> {
        let kernel = module
            .kernel(&self.kernel)
            .unwrap_or_else(|| panic!("there is no kernel `{}`", self.kernel));
        let mut values = Vec::new();
        for arg in &self.args {
            let value = match arg {
                Arg::Value(value) => *value,
                Arg::Image(picture) => picture.emulate(memory)?,
                Arg::Input(bytes) => memory.allocate(bytes.len() as u64)?,
                Arg::Output(len) | Arg::Fresh(len) => memory.allocate(*len as u64)?,
            };
            match arg {
                Arg::Input(bytes) => memory.write(value, bytes, None)?,
                Arg::Output(len) => memory.fill(value, &[0], *len as u64, None)?,
                Arg::Value(_) | Arg::Fresh(_) | Arg::Image(_) => {}
            }
            values.push(value);
        }
        let (packed, work) = (
            pack(&kernel, &values),
            Clock::default().next(values[0], "in a test"),
        );
        let mut launch = Launch::new(self.grid, self.block, &packed);
        (launch.shared_bytes, launch.cooperative, launch.work) =
            (self.shared_bytes, self.cooperative, Some(&work));
        let (mut printed, mut output) = (Vec::new(), Vec::new());
        kernel.launch(&launch, &mut printed)?;
        for (arg, address) in self.args.iter().zip(values) {
            if let Arg::Output(len) = arg {
                let start = output.len();
                output.resize(start + len, 0);
                memory.read(address, &mut output[start..], None)?;
            }
            if !matches!(arg, Arg::Value(_) | Arg::Image(_)) {
                memory.free(address)?;
            }
        }
        Ok((output, String::from_utf8_lossy(&printed).into()))
    }

    /// The outputs' bytes.
    pub fn run_on(&self, device: &Device, module: &Module) -> Result<Vec<u8>> {
        self.run_with(device, &module.kernel(&self.kernel)?)
    }

    pub fn run_with(&self, device: &Device, kernel: &kiln::Kernel) -> Result<Vec<u8>> {
        let stream = device.stream()?;
        let upload = |arg: &Arg| match arg {
            Arg::Input(bytes) => stream.upload(bytes),
            Arg::Output(len) | Arg::Fresh(len) => stream.zeros::<u8>(*len),
            Arg::Value(_) | Arg::Image(_) => stream.zeros::<u8>(1),
        };
        let mut buffers = self
            .args
            .iter()
            .map(upload)
            .collect::<kiln::Result<Vec<_>>>()?;
        let picture = self.args.iter().find_map(|arg| {
            if let Arg::Image(picture) = arg {
                Some(picture)
            } else {
                None
            }
        });
        let mut uploaded = picture.map(|picture| picture.upload(&stream)).transpose()?;
        let mut list = ArgList::new();
        uploaded
            .iter_mut()
            .for_each(|image| image.push_to(&mut list));
        for ((arg, buffer), parameter) in self
            .args
            .iter()
            .zip(&mut buffers)
            .zip(kernel.signature().params())
        {
            match arg {
                Arg::Value(value) => {
                    list.push_bytes(Type::Unknown, &value.to_le_bytes()[..parameter.size()])
                }
                // An image is the first argument.
                Arg::Image(_) => continue,
                _ => list.push(buffer),
            };
        }
        let extent = |size: [u32; 3]| size.map(|size| size as usize);
        let dims = Dims::grid(extent(self.grid))
            .block(extent(self.block))
            .shared_bytes(self.shared_bytes as usize);
        // SAFETY: each job's buffers are as large as its kernel needs, which the emulator's run of it checks,
        // or else the kernel is checked.
        unsafe {
            stream.launch(
                kernel,
                if self.cooperative {
                    dims.cooperative()
                } else {
                    dims
                },
                list,
            )?
        };
        let mut output = Vec::new();
        for (_, buffer) in self
            .args
            .iter()
            .zip(&buffers)
            .filter(|(arg, _)| matches!(arg, Arg::Output(_)))
        {
            output.extend(stream.download(buffer)?);
        }
        Ok(output)
    }
}

pub fn load_on(device: &Device, ptx: &str) -> Result<Module> {
    Ok(device.load(
        &Binary::new("test.ptx", ptx.trim_end_matches('\0'))?,
        &JitOptions::new(),
    )?)
}
