//! A plan made ready to launch: its kernel loaded, and its buffers on the device.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use kiln::Constant;
use kiln::build::{Bundle, JitOptions};
use kiln::launch::{RawPointer, also_writes};
use kiln::prelude::*;
use kiln::signature::Type;

use super::arguments::{Arguments, Slot};
use super::bounds::{Aliases, aliases};
use super::buffers::Guarded;
use super::build::kernel_name;
use super::specialize::module_with_source;
use crate::data::make::{self, Element};
use crate::data::pack::Packer;
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::geometry::with_modes;
use crate::job::Plan;

pub type Shared = Rc<RefCell<Guarded>>;

pub struct BufferArg {
    pub index: usize,
    pub name: String,
    pub element: Element,
    pub is_writable: bool,
    pub memory: Shared,
    /// The same contents, which a specialised launch passes in place of `memory`.
    pub constant: Option<Constant<u32>>,
    target: Type,
}

pub struct Launch {
    pub kernel: Kernel,
    /// In the order of their indices.
    pub buffers: Vec<BufferArg>,
    /// The time that it took to compile the kernel again, with checks or for this launch.
    pub rebuild_seconds: f64,
    dims: Dims,
    arguments: Arguments,
    /// Only a checked launch has any.
    aliases: RefCell<Aliases>,
}

impl Launch {
    /// Takes its buffers from `pool` where it can. Those that no launch uses are freed.
    pub fn new(
        stream: &Stream,
        plan: &Plan,
        (binary, files): (&[u8], &[Vec<u8>]),
        pool: &mut Vec<Shared>,
    ) -> Result<Self> {
        let device = stream.device();
        let module = match plan.specialize || plan.checks_bounds {
            true => module_with_source(device, plan, files)?,
            false => device.load(
                &Bundle::from_bytes(binary)?.binaries()[0],
                &JitOptions::new(),
            )?,
        };
        let (name, started) = (kernel_name(&plan.build, module.binary())?, Instant::now());
        let kernel = match plan.checks_bounds {
            true => Kernel::clone(&*module.safe_kernel(&name)?),
            false => module.kernel(&name)?,
        };
        let rebuild_seconds = started.elapsed().as_secs_f64();
        let arguments = Arguments::new(plan, kernel.signature(), device.backend())?;
        let dims = (plan.extent).dims(&plan.size, plan.block.as_deref(), plan.shared_bytes);
        let mut launch = Self {
            kernel,
            buffers: allocate(stream, &arguments, pool)?,
            rebuild_seconds,
            aliases: RefCell::default(),
            dims: with_modes(dims, plan.cluster.as_deref(), plan.cooperative),
            arguments,
        };

        // Buffers can point at each other, so all exist before any pointer is written.
        let packer = Packer {
            pads_vectors: launch.arguments.pads_vectors,
            address: &|name, index| launch.address(name, index),
        };
        for buffer in &launch.buffers {
            let contents = buffer.memory.borrow().contents.clone();
            if contents.has_pointers() {
                let bytes = launch
                    .arguments
                    .blame(buffer.index, contents.generate(packer))?;
                buffer.memory.borrow_mut().write(stream, &bytes)?;
            }
        }
        for (name, arg) in &plan.variables {
            // Code that takes the place of a capture's need not have its variables.
            if arg.captured().is_some() && module.variable::<u8>(name).is_err() {
                continue;
            }
            let fill = || -> Result<()> {
                // An array that is also an argument holds the same random data in both places.
                let seed = plan.args.iter().position(|passed| passed == arg);
                let layout = make::describe(arg, Element::Unknown, packer)?;
                let data = make::generate(arg, &layout, seed.unwrap_or(0) as u64, packer)?;
                Ok(stream.write(module.variable::<u8>(name)?.view_mut(..data.len())?, &data)?)
            };
            fill().map_err(|error| error.at(format_args!("the variable `{name}`")))?;
        }
        for (index, slot) in launch.arguments.pointing(packer)? {
            launch.arguments.slots[index] = slot;
        }
        if plan.checks_bounds {
            launch.aliases = aliases(stream, &launch.arguments, &launch.buffers)?.into();
        }
        if plan.specialize {
            launch.specialize(stream)?;
        }
        if let Some(preference) = plan.cache_config.as_deref() {
            (launch.kernel).set_cache_preference(crate::winner::cache_preference(preference))?;
        }
        Ok(launch)
    }

    /// The address of a buffer's element, or of its end.
    fn address(&self, name: &str, index: usize) -> Result<u64> {
        let buffer = self.buffer(name)?;
        let guarded = buffer.memory.borrow();
        let (arg, layout) = (&guarded.contents.arg, &guarded.contents.layout);
        let size = match buffer.element.unless_stated(arg) {
            _ if arg.captured().is_some() => 1,
            Element::Unknown => layout.element_bytes(),
            element => element.size()?,
        };
        let count = layout.bytes / size.max(1);
        if index > count {
            refuse!("`@{name}[{index}]` is outside `{name}`, which has {count} elements");
        }
        let start = guarded.memory.view(guarded.data.clone())?.address()?;
        Ok(start + (index * size) as u64)
    }

    /// The buffer that an index or a name stands for.
    pub fn buffer(&self, name: &str) -> Result<&BufferArg> {
        let index = self.arguments.buffer(name)?.contents.index;
        Ok(&self.buffers[self.buffers.partition_point(|buffer| buffer.index < index)])
    }

    pub fn enqueue(&self, queue: &impl Enqueue) -> kiln::Result<()> {
        // SAFETY: nothing vouches for the user's kernel. That is why this process exists: it holds
        // nothing of value, and is replaced when the kernel misbehaves.
        self.with_args(|dims, args| unsafe { queue.launch(&self.kernel, dims, args) })
    }

    pub fn with_args<T>(
        &self,
        work: impl FnOnce(Dims, &ArgList<'_>) -> kiln::Result<T>,
    ) -> kiln::Result<T> {
        let mut borrowed: Vec<_> = self
            .buffers
            .iter()
            .map(|arg| arg.memory.borrow_mut())
            .collect();
        let mut buffers = self.buffers.iter().zip(&mut borrowed);
        let mut aliases = self.aliases.borrow_mut();
        let (mut aliases, mut list) = (aliases.iter_mut().peekable(), ArgList::new());
        let mut declared = Vec::new();
        for (index, slot) in self.arguments.slots.iter().enumerate() {
            let alias = aliases
                .next_if(|(at, _)| **at == index)
                .map(|(_, alias)| alias);
            match slot {
                Slot::Value(ty, bytes) => _ = list.push_bytes(*ty, bytes),
                Slot::Address(address) => match alias {
                    Some(alias) => _ = list.push_as(Type::Unknown, alias),
                    None => _ = list.push(RawPointer::new(*address)),
                },
                Slot::Local(ty, bytes) => _ = list.push_as(*ty, Local::<u8>::new(*bytes)),
                Slot::Same(index) => _ = list.push(same_as(*index)),
                Slot::Null => _ = list.push(Null),
                Slot::Buffer(_) => {
                    declared.extend(alias);
                    let (arg, guarded) = buffers.next().expect("each buffer slot has a buffer");
                    let (data, memory) = (guarded.data.clone(), &mut guarded.memory);
                    match arg.is_writable {
                        _ if index >= self.arguments.passed => {
                            list.push(also_writes(memory.view_mut(data)?))
                        }
                        true => list.push_as(arg.target, memory.view_mut(data)?),
                        false => match &arg.constant {
                            Some(words) => {
                                let bytes = words.view(..)?.cast::<u8>()?;
                                list.push_as(arg.target, bytes.view(..data.len())?)
                            }
                            None => list.push_as(arg.target, memory.view(data)?),
                        },
                    };
                }
            }
        }
        for alias in declared {
            list.push(also_writes(alias));
        }
        work(self.dims, &list)
    }

    /// Fails if the kernel wrote into a guard band.
    pub fn check_bands(&self, stream: &Stream) -> Result<()> {
        for buffer in &self.buffers {
            if let Some(place) = buffer.memory.borrow().overrun(stream, &buffer.name)? {
                let message = format!("`{}` wrote {place}", self.kernel.name());
                return Err(Error::new(ErrorKind::Runtime, message));
            }
        }
        Ok(())
    }
}

fn allocate(
    stream: &Stream,
    arguments: &Arguments,
    pool: &mut Vec<Shared>,
) -> Result<Vec<BufferArg>> {
    let all = Vec::from_iter(arguments.buffers().map(|wanted| &wanted.contents));
    Guarded::check_room(stream.device().info(), &all)?;
    let is_wanted = |shared: &Shared| all.contains(&&shared.borrow().contents);
    pool.retain(|shared| Rc::strong_count(shared) > 1 || is_wanted(shared));
    let mut buffers = Vec::new();
    for wanted in arguments.buffers() {
        let (contents, index) = (&wanted.contents, wanted.contents.index);
        let memory = match pool
            .iter()
            .find(|shared| shared.borrow().contents == *contents)
        {
            Some(known) => known.clone(),
            None => {
                let made = Guarded::new(stream, contents.clone(), arguments.pads_vectors);
                let memory = Rc::new(RefCell::new(arguments.blame(index, made)?));
                // Another launch's pointers may lead elsewhere.
                pool.extend((!contents.has_pointers()).then(|| memory.clone()));
                memory
            }
        };
        buffers.push(BufferArg {
            index,
            name: arguments.name(index),
            element: arguments.element(wanted),
            is_writable: arguments.is_writable(wanted),
            memory,
            constant: None,
            target: wanted.target,
        });
    }
    Ok(buffers)
}
