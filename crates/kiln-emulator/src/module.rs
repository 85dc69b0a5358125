//! Loaded PTX: its variables and kernels.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use kiln_ptx::{Function, Item, Linkage, Operand, Space, Type, Variable};

use crate::decode;
use crate::launch::{Launch, Statistics, limits};
use crate::memory::{Memory, Region, RegionKind};
use crate::program::{Builtin, FUNCTION_WINDOW, Program};
use crate::report::{Location, Report, ReportKind};

/// What a name outside all functions stands for.
#[derive(Clone)]
pub(crate) enum Symbol {
    Variable(Region),
    /// An index into [`Image::shared`].
    Shared(usize),
    /// An index into [`Image::functions`].
    Function(usize),
}

/// What one PTX file keeps to itself.
#[derive(Default)]
pub(crate) struct Unit {
    symbols: HashMap<String, Symbol>,
    pub files: HashMap<u32, String>,
}

pub(crate) struct Definition {
    pub unit: usize,
    pub function: Function,
    parameters: Vec<Parameter>,
    program: OnceLock<Result<Program, Report>>,
}

/// PTX files that were linked and loaded.
pub(crate) struct Image {
    pub memory: Memory,
    pub units: Vec<Unit>,
    exported: HashMap<String, (Symbol, Linkage)>,
    pub functions: Vec<Definition>,
    pub shared: Vec<Variable>,
    allocations: Vec<u64>,
}

/// PTX that was loaded into a [`Memory`]. Its variables are freed when it and all its kernels are dropped.
#[derive(Clone)]
pub struct Module(Arc<Image>);

/// A kernel of a [`Module`]. Clones are cheap.
#[derive(Clone)]
pub struct Kernel {
    image: Arc<Image>,
    index: usize,
}

/// Where one argument lies in [`Launch::arguments`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its first byte.
    pub offset: usize,
    /// Its size in bytes.
    pub size: usize,
}

fn at_line(kind: ReportKind, line: u32, message: impl Into<String>) -> Report {
    Report::new(kind, message).at(Location { file: None, line })
}

impl Module {
    /// Parses `ptx`, and allocates and initialises its variables.
    pub fn load(ptx: &str, memory: &Memory) -> Result<Self, Report> {
        Self::link(&[ptx], memory)
    }

    /// Loads several files as one module, in which each finds the `.extern` names that the others define.
    pub fn link(files: &[&str], memory: &Memory) -> Result<Self, Report> {
        let (units, exported) = Default::default();
        let mut image = Image {
            memory: memory.clone(),
            units,
            exported,
            functions: vec![],
            shared: vec![],
            allocations: vec![],
        };
        let (mut initialized, mut wanted) = (Vec::new(), Vec::new());
        for ptx in files {
            image.add_unit(ptx, &mut initialized, &mut wanted)?;
        }
        // The device's runtime library is refused only in the kernels that call it.
        let is_supplied = |name: &str| {
            Builtin::named(name).is_some()
                || ["cuda", "__cuda", "__cxa"]
                    .iter()
                    .any(|start| name.starts_with(start))
        };
        if let Some((name, line)) = wanted
            .iter()
            .find(|(name, _)| !image.exported.contains_key(name) && !is_supplied(name))
        {
            return Err(at_line(
                ReportKind::InvalidPtx,
                *line,
                format!("undefined reference to `{name}`"),
            ));
        }
        for (unit, variable, address) in initialized {
            if let Some(value) = &variable.initializer {
                let mut extents: Vec<_> = variable
                    .dimensions
                    .iter()
                    .map(|extent| extent.unwrap_or(u64::MAX))
                    .collect();
                extents.extend((variable.lanes > 1).then_some(u64::from(variable.lanes)));
                let written = image.initialize(unit, variable.ty, &extents, value, address);
                written.map_err(|why| {
                    at_line(
                        ReportKind::InvalidPtx,
                        variable.line,
                        format!("`{}` {why}", variable.name),
                    )
                })?;
            }
        }
        Ok(Self(Arc::new(image)))
    }

    /// Its kernels, in the order of the PTX.
    pub fn kernels(&self) -> impl Iterator<Item = Kernel> + '_ {
        (0..self.0.functions.len()).filter_map(|index| self.kernel_at(index))
    }

    fn kernel_at(&self, index: usize) -> Option<Kernel> {
        self.0.functions[index].function.is_kernel.then(|| Kernel {
            image: self.0.clone(),
            index,
        })
    }

    fn symbol(&self, name: &str) -> Option<&Symbol> {
        (0..self.0.units.len()).find_map(|unit| self.0.symbol(unit, name))
    }

    /// The kernel with this mangled name.
    pub fn kernel(&self, name: &str) -> Option<Kernel> {
        match self.symbol(name)? {
            Symbol::Function(index) => self.kernel_at(*index),
            _ => None,
        }
    }

    /// The variable with this mangled name.
    pub fn variable(&self, name: &str) -> Option<Region> {
        match self.symbol(name)? {
            Symbol::Variable(region) => Some(*region),
            _ => None,
        }
    }
}

impl Image {
    pub fn symbol(&self, unit: usize, name: &str) -> Option<&Symbol> {
        self.units[unit]
            .symbols
            .get(name)
            .or_else(|| Some(&self.exported.get(name)?.0))
    }

    /// Adds a file, and lists the variables that it defines and the names that it wants from other files.
    fn add_unit(
        &mut self,
        ptx: &str,
        initialized: &mut Vec<(usize, Variable, u64)>,
        wanted: &mut Vec<(String, u32)>,
    ) -> Result<(), Report> {
        if ptx.len() > limits::PTX_BYTES {
            let message = format!(
                "the PTX has {} bytes, and the emulator takes at most {}",
                ptx.len(),
                limits::PTX_BYTES
            );
            return Err(Report::new(ReportKind::Unsupported, message));
        }
        let parsed = kiln_ptx::Module::parse(ptx)
            .map_err(|error| at_line(ReportKind::InvalidPtx, error.line, error.message))?;
        if parsed.address_size != Some(64) {
            return Err(Report::new(
                ReportKind::Unsupported,
                "the emulator needs PTX with `.address_size 64`",
            ));
        }
        let unit = self.units.len();
        self.units.push(Unit::default());
        let mut aliases = Vec::new();
        for item in parsed.items {
            match item {
                Item::File(number, path) => {
                    _ = self.units[unit]
                        .files
                        .insert(number, path.replace("\\\\", "\\"))
                }
                Item::Variable(Variable {
                    linkage: Linkage::Extern,
                    space: Space::Global | Space::Const,
                    name,
                    line,
                    ..
                })
                | Item::Function(Function {
                    linkage: Linkage::Extern,
                    body: None,
                    name,
                    line,
                    ..
                }) => wanted.push((name, line)),
                Item::Variable(variable) => self.add_variable(variable, initialized)?,
                Item::Function(function) if function.body.is_some() => {
                    self.add_function(function, initialized)?
                }
                Item::Alias(alias, name) => aliases.push((alias, name)),
                Item::Function(_) | Item::Verbatim(_) => {}
            }
        }
        for (alias, name) in aliases {
            if let Some(symbol) = self.symbol(unit, &name).cloned() {
                self.define(&alias, Linkage::Weak, symbol, 1)?;
            }
        }
        Ok(())
    }

    /// Adds a name to the newest unit.
    fn define(
        &mut self,
        name: &str,
        linkage: Linkage,
        symbol: Symbol,
        line: u32,
    ) -> Result<(), Report> {
        let twice = || {
            Err(at_line(
                ReportKind::InvalidPtx,
                line,
                format!("`{name}` is defined twice"),
            ))
        };
        match (linkage, self.exported.get(name).map(|earlier| earlier.1)) {
            (Linkage::Internal | Linkage::Extern, _) => {
                let unit = self.units.len() - 1;
                if self.units[unit]
                    .symbols
                    .insert(name.into(), symbol)
                    .is_some()
                    && linkage == Linkage::Internal
                {
                    return twice();
                }
            }
            (Linkage::Visible, Some(Linkage::Visible)) => return twice(),
            (Linkage::Visible, _) | (_, None) => {
                _ = self.exported.insert(name.into(), (symbol, linkage))
            }
            _ => {}
        }
        Ok(())
    }

    fn add_variable(
        &mut self,
        variable: Variable,
        initialized: &mut Vec<(usize, Variable, u64)>,
    ) -> Result<(), Report> {
        let (name, linkage, line) = (variable.name.clone(), variable.linkage, variable.line);
        let kind = match variable.space {
            Space::Shared => {
                self.shared.push(variable);
                return self.define(&name, linkage, Symbol::Shared(self.shared.len() - 1), line);
            }
            _ if matches!(variable.ty, Type::TexRef | Type::SamplerRef | Type::SurfRef) => {
                return Err(at_line(
                    ReportKind::Unsupported,
                    line,
                    "the emulator lacks texture references; use texture objects",
                ));
            }
            Space::Global
                if variable
                    .attribute
                    .as_ref()
                    .is_some_and(|text| text.contains("managed")) =>
            {
                RegionKind::Host
            }
            Space::Global => RegionKind::Variable,
            Space::Const => RegionKind::Constant,
            space => {
                return Err(at_line(
                    ReportKind::InvalidPtx,
                    line,
                    format!("`.{}` must be inside a function", space.name()),
                ));
            }
        };
        let len = variable.size();
        let address = self
            .memory
            .add(len, kind, Some(format!("`{}`", plain_name(&name))));
        let address = address.map_err(|report| report.at(Location { file: None, line }))?;
        self.allocations.push(address);
        initialized.push((self.units.len() - 1, variable, address));
        self.define(
            &name,
            linkage,
            Symbol::Variable(Region { address, len, kind }),
            line,
        )
    }

    fn add_function(
        &mut self,
        function: Function,
        initialized: &mut Vec<(usize, Variable, u64)>,
    ) -> Result<(), Report> {
        for statement in function.statements() {
            if let kiln_ptx::Statement::Variable(variable) = statement
                && matches!(variable.space, Space::Global | Space::Const)
            {
                self.add_variable(variable.clone(), initialized)?;
            }
        }
        let (mut parameters, mut end) = (Vec::new(), 0u64);
        for parameter in function.parameters.iter().filter(|_| function.is_kernel) {
            let offset = end.next_multiple_of(parameter.alignment());
            end = offset.saturating_add(parameter.size());
            if end > limits::PARAMETER_BYTES.into() {
                let message = format!(
                    "`{}` has over {} bytes of parameters",
                    function.name,
                    limits::PARAMETER_BYTES
                );
                return Err(at_line(ReportKind::InvalidPtx, parameter.line, message));
            }
            parameters.push(Parameter {
                offset: offset as usize,
                size: parameter.size() as usize,
            });
        }
        self.define(
            &function.name,
            function.linkage,
            Symbol::Function(self.functions.len()),
            function.line,
        )?;
        self.functions.push(Definition {
            unit: self.units.len() - 1,
            function,
            parameters,
            program: OnceLock::new(),
        });
        Ok(())
    }

    /// Writes an initial value, or says what is wrong with it.
    fn initialize(
        &self,
        unit: usize,
        ty: Type,
        extents: &[u64],
        value: &Operand,
        address: u64,
    ) -> Result<(), String> {
        let too_long = || "has more initial values than elements".to_owned();
        let Operand::Vector(values) = value else {
            let bytes = u128::from(self.initial_bits(unit, ty, value)?).to_le_bytes();
            return self
                .memory
                .write(address, &bytes[..ty.size() as usize], None)
                .map_err(|_| too_long());
        };
        let (_, inner) = extents
            .split_first()
            .filter(|(extent, _)| values.len() as u64 <= **extent)
            .ok_or_else(too_long)?;
        let stride = inner
            .iter()
            .fold(ty.size(), |stride, extent| stride.saturating_mul(*extent));
        values.iter().zip(0u64..).try_for_each(|(value, index)| {
            self.initialize(
                unit,
                ty,
                inner,
                value,
                address.saturating_add(index.saturating_mul(stride)),
            )
        })
    }

    fn initial_bits(&self, unit: usize, ty: Type, value: &Operand) -> Result<u64, String> {
        let address = |name: &str, offset: i64| match self.symbol(unit, name) {
            Some(Symbol::Variable(region)) => Ok(region.address.wrapping_add_signed(offset)),
            Some(Symbol::Function(index)) => Ok(FUNCTION_WINDOW + *index as u64),
            // Tables of virtual functions name this one, which nothing defines.
            None if name == "__cxa_pure_virtual" => Ok(0),
            _ => Err(format!(
                "holds the address of `{name}`, which is not defined"
            )),
        };
        match value {
            Operand::Name(name) => address(name, 0),
            Operand::Offset(name, offset) | Operand::Generic(name, offset) => {
                address(name, *offset)
            }
            Operand::Masked(mask, inner) => {
                Ok((self.initial_bits(unit, ty, inner)? & mask) >> (mask.trailing_zeros() % 64))
            }
            _ => decode::literal(value, ty.name())
                .ok_or_else(|| format!("cannot start as `{value}`")),
        }
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        self.allocations
            .iter()
            .for_each(|&address| _ = self.memory.free(address));
    }
}

/// The name that the source has for a simply mangled function or variable, or else `symbol`.
pub(crate) fn plain_name(symbol: &str) -> &str {
    fn counted(text: &str) -> Option<(&str, &str)> {
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        text[digits..].split_at_checked(text[..digits].parse().ok()?)
    }
    let name = if symbol.starts_with("_ZZ") {
        // A function's own variable comes last, after an `E`, and a number may follow it.
        let mut candidates = symbol
            .rmatch_indices('E')
            .filter_map(|(at, _)| counted(&symbol[at + 1..]));
        candidates.find(|(_, rest)| rest.is_empty() || rest.starts_with('_'))
    } else {
        symbol
            .strip_prefix("_Z")
            .and_then(|rest| counted(rest.trim_start_matches('L')))
    };
    name.map_or(symbol, |(name, _)| name)
}

impl Kernel {
    fn definition(&self) -> &Definition {
        &self.image.functions[self.index]
    }

    fn program(&self) -> Result<&Program, Report> {
        let definition = self.definition();
        let decoded = definition
            .program
            .get_or_init(|| decode::kernel(&self.image, self.index, &definition.parameters));
        decoded.as_ref().map_err(Report::clone)
    }

    /// Its mangled name.
    pub fn name(&self) -> &str {
        &self.definition().function.name
    }

    /// Where its arguments go.
    pub fn parameters(&self) -> &[Parameter] {
        &self.definition().parameters
    }

    /// The most threads that its block can have.
    pub fn max_threads(&self) -> u32 {
        self.definition()
            .function
            .max_threads()
            .map_or(limits::THREADS, |bound| bound.min(limits::THREADS))
    }

    /// Decodes it and all that it calls, unless that is done. This is what refuses an instruction that the emulator lacks.
    pub fn decode(&self) -> Result<(), Report> {
        self.program().map(|_| ())
    }

    /// Its static shared memory in bytes, or 0 if it does not decode.
    pub fn shared_bytes(&self) -> u32 {
        self.program().map_or(0, |program| program.shared_bytes)
    }

    /// The local memory of each thread in bytes, without that of calls, or 0 if it does not decode.
    pub fn local_bytes(&self) -> u32 {
        self.program()
            .map_or(0, |program| program.kernel.frame_size as u32)
    }

    /// Decodes it, and checks a launch's geometry and the size of its arguments.
    pub fn validate(&self, launch: &Launch<'_>) -> Result<(), Report> {
        let shared = u64::from(self.program()?.shared_bytes) + u64::from(launch.shared_bytes);
        let arguments = self
            .parameters()
            .last()
            .map_or(0, |last| last.offset + last.size);
        let within = |size: [u32; 3], limit: [u32; 3]| {
            size.iter()
                .zip(limit)
                .all(|(size, limit)| (1..=limit).contains(size))
        };
        let required = self
            .definition()
            .function
            .extents("reqntid")
            .filter(|required| *required != launch.block);
        let problem = if !within(launch.grid, limits::GRID) {
            format!(
                "a grid of {:?}; each size must be from 1 to {:?}",
                launch.grid,
                limits::GRID
            )
        } else if !within(launch.block, limits::BLOCK) {
            format!(
                "a block of {:?}; each size must be from 1 to {:?}",
                launch.block,
                limits::BLOCK
            )
        } else if launch.threads() > self.max_threads() {
            format!(
                "{} threads in a block; it allows {}",
                launch.threads(),
                self.max_threads()
            )
        } else if let Some(required) = required {
            format!("a block of {:?}; it requires {required:?}", launch.block)
        } else if shared > limits::SHARED_BYTES.into() {
            format!(
                "{shared} bytes of shared memory; the limit is {}",
                limits::SHARED_BYTES
            )
        } else if launch.cooperative && launch.blocks() > limits::RESIDENT_BLOCKS.into() {
            format!(
                "{} cooperating blocks; the limit is {}",
                launch.blocks(),
                limits::RESIDENT_BLOCKS
            )
        } else if launch.arguments.len() < arguments {
            format!(
                "{} bytes of arguments; it takes {arguments}",
                launch.arguments.len()
            )
        } else {
            return Ok(());
        };
        Err(Report::new(
            ReportKind::InvalidValue,
            format!("cannot launch `{}` with {problem}", plain_name(self.name())),
        ))
    }

    /// Runs it to its end, or to the first bug. What it prints is added to `printed` in either case.
    pub fn launch(&self, launch: &Launch<'_>, printed: &mut Vec<u8>) -> Result<Statistics, Report> {
        self.validate(launch)?;
        crate::run::launch(
            plain_name(self.name()),
            self.program()?,
            self.parameters(),
            &self.image.memory,
            launch,
            printed,
        )
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.kernels()).finish()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}
