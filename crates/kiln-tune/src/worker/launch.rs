//! A plan made ready to launch: its kernel loaded, and each argument read as its parameter's type.

use std::cell::RefCell;
use std::rc::Rc;

use kiln::build::{Binary, Bundle, JitOptions};
use kiln::prelude::*;
use kiln::signature::{Param, ParamKind, Scalar, Signature, Type};

use super::buffers::{Contents, Guarded};
use super::build::kernel_name;
use crate::data::make::{self, Element};
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::job::Plan;
use crate::job::arg::{Arg, Form};
use crate::text::suggest;

pub type Shared = Rc<RefCell<Guarded>>;

enum Slot {
    Value(Type, Vec<u8>),
    /// The next of the launch's buffers.
    Buffer,
    Local(Type, usize),
    Same(usize),
    Null,
}

pub struct BufferArg {
    pub index: usize,
    pub name: String,
    pub element: Element,
    pub is_writable: bool,
    pub memory: Shared,
    target: Type,
}

pub struct Launch {
    pub kernel: Kernel,
    pub buffers: Vec<BufferArg>,
    dims: Dims,
    arguments: Arguments,
}

/// A plan's arguments, each read as its parameter's type. This much needs no device.
struct Arguments {
    signature: Signature,
    params: Vec<Option<Param>>,
    slots: Vec<Slot>,
    /// Each argument's name in the kernel and in the job.
    names: Vec<[Option<String>; 2]>,
}

/// A buffer to make, the type that the kernel takes it for, and whether the kernel only reads it.
type Wanted = (Contents, Type, bool);

/// Checks a plan's arguments against its kernel in `binary`, and that each of `buffers` names one.
pub fn check_arguments(plan: &Plan, binary: &Binary, buffers: &[String]) -> Result<()> {
    let signature = binary.signature(&kernel_name(&plan.build, binary.signatures())?)?;
    let (arguments, _) = Arguments::new(signature, &plan.args, binary.backend())?;
    for name in buffers {
        let index = arguments.index_of(name)?;
        if !matches!(arguments.slots[index], Slot::Buffer | Slot::Same(_)) {
            refuse!("`{}` is not a buffer", arguments.name(index));
        }
    }
    Ok(())
}

impl Arguments {
    fn new(signature: &Signature, args: &[Arg], backend: Backend) -> Result<(Self, Vec<Wanted>)> {
        let params = pair(signature, args, backend)?;
        let name = |(param, arg): (&Option<Param>, &Arg)| {
            [
                param.as_ref().and_then(Param::name).map(String::from),
                arg.name.clone(),
            ]
        };
        let mut arguments = Self {
            signature: signature.clone(),
            names: params.iter().zip(args).map(name).collect(),
            params,
            slots: Vec::new(),
        };
        let mut wanted = Vec::new();
        for (index, arg) in args.iter().enumerate() {
            let slot = arguments.slot(
                arguments.params[index].as_ref(),
                arg,
                index,
                backend,
                &mut wanted,
            );
            let slot = slot.map_err(|error| arguments.blame(index, arg, error))?;
            arguments.slots.push(slot);
        }
        Ok((arguments, wanted))
    }

    fn blame(&self, index: usize, arg: &Arg, error: Error) -> Error {
        let declared = self.params[index]
            .as_ref()
            .map(|param| format!(" is `{param}`"))
            .unwrap_or_default();
        let kernel = self.signature.name();
        error.at(format_args!(
            "argument {index} of `{kernel}`{declared}, and cannot be `{}`",
            arg.text
        ))
    }

    fn slot(
        &self,
        param: Option<&Param>,
        arg: &Arg,
        index: usize,
        backend: Backend,
        wanted: &mut Vec<Wanted>,
    ) -> Result<Slot> {
        // CUDA's dynamic shared memory has no parameter to give it a type.
        let kind = param.map_or(ParamKind::Local(Type::Scalar(Scalar::U32)), Param::kind);
        let is_untyped_pointer = !self.signature.is_typed() && !matches!(arg.form, Form::Value(_));
        let (target, is_const) = match (kind, &arg.form) {
            (ParamKind::Local(ty), Form::Local(count)) => {
                let size = Element::of(ty, backend).unless_stated(arg).size()?;
                return Ok(Slot::Local(ty, count.count(&[])?.saturating_mul(size)));
            }
            (ParamKind::Local(_), _) => refuse!("write `local:N`"),
            (
                ParamKind::Pointer {
                    target, is_const, ..
                },
                _,
            ) => (target, is_const),
            (ParamKind::Value(_), _) if is_untyped_pointer => (Type::Unknown, false),
            (ParamKind::Value(ty), _) => {
                let align = param.map_or(1, Param::align);
                return Ok(Slot::Value(
                    ty,
                    make::value(arg, Element::of(ty, backend), align)?,
                ));
            }
            _ => refuse!("images and samplers can be passed only from the library"),
        };
        match &arg.form {
            Form::Null => Ok(Slot::Null),
            Form::Same(other) => Ok(Slot::Same(self.index_of(other)?)),
            _ => {
                let element = Element::of(target, backend);
                let layout = make::describe(arg, element)?;
                element.accept(&layout)?;
                wanted.push((
                    Contents {
                        index,
                        arg: arg.clone(),
                        layout,
                    },
                    target,
                    is_const,
                ));
                Ok(Slot::Buffer)
            }
        }
    }

    fn name(&self, index: usize) -> String {
        let known = self.names[index].iter().flatten().next();
        known
            .cloned()
            .unwrap_or_else(|| format!("argument {index}"))
    }

    fn index_of(&self, name: &str) -> Result<usize> {
        let named = |which: usize| {
            self.names
                .iter()
                .position(|n| n[which].as_deref() == Some(name))
        };
        let index = name.parse().ok().filter(|&index| index < self.names.len());
        index
            .or_else(|| named(1))
            .or_else(|| named(0))
            .ok_or_else(|| {
                let names: Vec<_> = self
                    .names
                    .iter()
                    .flatten()
                    .flatten()
                    .map(String::as_str)
                    .collect();
                let (kernel, count) = (self.signature.name(), self.names.len());
                let near = suggest(name, &names);
                Error::input(format!(
                    "none of the {count} arguments of `{kernel}` is `{name}`{near}"
                ))
            })
    }
}

impl Launch {
    /// Takes its buffers from `pool` where it can. Those that no launch uses are freed.
    pub fn new(
        stream: &Stream,
        plan: &Plan,
        binary: &[u8],
        pool: &mut Vec<Shared>,
    ) -> Result<Self> {
        let device = stream.device();
        let module = device.load(
            &Bundle::from_bytes(binary)?.binaries()[0],
            &JitOptions::new(),
        )?;
        let kernel = module.kernel(&kernel_name(&plan.build, module.signatures())?)?;
        if let Some(preference) = plan.cache_config.as_deref() {
            kernel.set_cache_preference(crate::winner::cache_preference(preference))?;
        }
        let (arguments, wanted) = Arguments::new(kernel.signature(), &plan.args, device.backend())?;
        let mut launch = Self {
            kernel,
            buffers: Vec::new(),
            dims: plan
                .extent
                .dims(&plan.size, plan.block.as_deref(), plan.shared_bytes),
            arguments,
        };
        Guarded::check_room(
            device.info(),
            &wanted.iter().map(|(c, ..)| c).collect::<Vec<_>>(),
        )?;
        let is_wanted =
            |shared: &Shared| wanted.iter().any(|(c, ..)| *c == shared.borrow().contents);
        pool.retain(|shared| Rc::strong_count(shared) > 1 || is_wanted(shared));
        for (contents, target, is_const) in wanted {
            let index = contents.index;
            let known = pool
                .iter()
                .position(|shared| shared.borrow().contents == contents);
            if known.is_none() {
                let blame = |error| launch.arguments.blame(index, &plan.args[index], error);
                pool.push(Rc::new(
                    Guarded::new(stream, contents).map_err(blame)?.into(),
                ));
            }
            let is_aliased = launch
                .arguments
                .slots
                .iter()
                .any(|slot| matches!(slot, Slot::Same(i) if *i == index));
            launch.buffers.push(BufferArg {
                index,
                name: launch.arguments.name(index),
                element: Element::of(target, device.backend()),
                is_writable: !is_const || is_aliased,
                memory: pool[known.unwrap_or(pool.len() - 1)].clone(),
                target,
            });
        }
        for (name, arg) in &plan.variables {
            let fill = || -> Result<()> {
                // An array that is also an argument holds the same random data in both places.
                let seed = plan
                    .args
                    .iter()
                    .position(|passed| passed == arg)
                    .unwrap_or(0) as u64;
                let data = make::generate(arg, &make::describe(arg, Element::Unknown)?, seed)?;
                Ok(stream.write(module.variable::<u8>(name)?.view_mut(..data.len())?, &data)?)
            };
            fill().map_err(|error| error.at(format_args!("the variable `{name}`")))?;
        }
        Ok(launch)
    }

    /// The buffer that an index or a name stands for.
    pub fn buffer(&self, name: &str) -> Result<&BufferArg> {
        let mut index = self.arguments.index_of(name)?;
        if let Slot::Same(other) = self.arguments.slots[index] {
            index = other;
        }
        let buffer = self.buffers.iter().find(|buffer| buffer.index == index);
        buffer.ok_or_else(|| {
            Error::input(format!("`{}` is not a buffer", self.arguments.name(index)))
        })
    }

    pub fn enqueue(&self, queue: &impl Enqueue) -> kiln::Result<()> {
        let mut borrowed: Vec<_> = self
            .buffers
            .iter()
            .map(|arg| arg.memory.borrow_mut())
            .collect();
        let mut buffers = self.buffers.iter().zip(&mut borrowed);
        let mut list = ArgList::new();
        for slot in &self.arguments.slots {
            match slot {
                Slot::Value(ty, bytes) => _ = list.push_bytes(*ty, bytes),
                Slot::Local(ty, bytes) => _ = list.push_as(*ty, Local::<u8>::new(*bytes)),
                Slot::Same(index) => _ = list.push(same_as(*index)),
                Slot::Null => _ = list.push(Null),
                Slot::Buffer => {
                    let (arg, guarded) = buffers.next().expect("each buffer slot has a buffer");
                    let data = guarded.data.clone();
                    match arg.is_writable {
                        true => list.push_as(arg.target, guarded.memory.view_mut(data)?),
                        false => list.push_as(arg.target, guarded.memory.view(data)?),
                    };
                }
            }
        }
        // SAFETY: nothing vouches for the user's kernel. That is why this process exists: it holds
        // nothing of value, and is replaced when the kernel misbehaves.
        unsafe { queue.launch(&self.kernel, self.dims, &list) }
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

/// The parameter of each argument. On CUDA, `local:N` has none.
fn pair(kernel: &Signature, args: &[Arg], backend: Backend) -> Result<Vec<Option<Param>>> {
    let has_param = |arg: &Arg| backend != Backend::Cuda || !matches!(arg.form, Form::Local(_));
    let (params, given) = (
        kernel.params(),
        args.iter().filter(|arg| has_param(arg)).count(),
    );
    if given != params.len() {
        let list: Vec<_> = params.iter().map(Param::to_string).collect();
        let (name, count, list) = (kernel.name(), list.len(), list.join(", "));
        refuse!("`{name}({list})` takes {count} arguments, but {given} were given");
    }
    let mut params = params.iter().cloned();
    Ok(args
        .iter()
        .map(|arg| if has_param(arg) { params.next() } else { None })
        .collect())
}
