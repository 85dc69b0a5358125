//! Builds kernels again by way of their PTX: specialised, or able to overlap with the kernel ahead.
//!
//! The driver assembles the result, as well as ptxas would, and keeps it in its own cache.

use kiln_ptx::{Directive, Module, Operand, Space};
use kiln_sys::toolkit;

use super::{Loader, wrapper};
use crate::backend::compile::{Loaded, Origin, Rebuild};
use crate::error::bail;
use crate::format::{
    Binary, BuildOptions, Contents, Diagnostic, Format, JitOptions, Severity, Unit,
};
use crate::signature::ParamKind;
use crate::vocabulary::{Assumed, Assumptions};
use crate::{Error, ErrorKind, Result};

/// How the names start of the variables that the compiler makes up, and that nothing writes.
const LITERALS: [&str; 5] = ["$", "_$_", "__unnamed_", "__cudart_", "__const"];

impl Loader<'_> {
    pub(super) fn overlaps(&self, options: &BuildOptions) -> bool {
        options.overlap && self.context.facts().has_dependent_launch
    }

    /// Loads `binary` with a wait at the start of each kernel, or else with a warning.
    pub(super) fn load_overlapping(&self, binary: Binary, jit: &JitOptions) -> Result<Loaded> {
        if binary.format() != Format::Ptx {
            let mut loaded = self.load(binary, jit)?;
            let message = "launches do not overlap: that needs one unit of source or PTX";
            (loaded.report.diagnostics)
                .push(Diagnostic::new(Severity::Warning, message.to_owned()));
            return Ok(loaded);
        }
        let loaded = self.load_ptx(parse(&binary)?, &binary, jit, true)?;
        Ok(Loaded { binary, ..loaded })
    }

    pub fn rebuild(
        &self,
        units: &[&Unit],
        origin: &Origin,
        rebuild: Rebuild<'_>,
    ) -> Result<Loaded> {
        let (plain, compiler) = (&*origin.binary.0, &origin.options.compiler);
        if units.len() > 1 || compiler.relocatable || compiler.lto {
            bail!(Unsupported, "it is linked from separate code");
        }
        if compiler.debug || !origin.options.jit.is_empty() {
            bail!(
                Unsupported,
                "it is built for debugging, or with JIT options"
            );
        }
        let symbol = &plain.kernels[rebuild.index].symbol;
        let (mut ptx, name) = match (units[0], rebuild.assumptions) {
            (Unit::Text(text), Some(assumptions)) => (
                self.specialize(text, origin, rebuild.index, assumptions)?,
                wrapper::NAME,
            ),
            (_, None) if plain.format == Format::Ptx => (parse(&origin.binary)?, &**symbol),
            _ => bail!(Unsupported, "it has no source"),
        };
        ptx.keep_only(name);
        expect_no_state(&ptx, plain)?;

        // Profiles and reports then show the user's name, unless a call was not inlined.
        let new_name = match ptx.functions().any(|function| function.name == *symbol) {
            true => name,
            false => symbol,
        };
        for kernel in ptx.functions_mut().filter(|function| function.name == name) {
            if kernel
                .instructions()
                .any(|instruction| instruction.name() == "setmaxnreg")
            {
                bail!(Unsupported, "it counts on its number of registers");
            }
            new_name.clone_into(&mut kernel.name);
            kernel
                .directives
                .extend(rebuild.min_blocks.map(|blocks| Directive {
                    name: "minnctapersm".into(),
                    operands: vec![Operand::Int(blocks as i64)],
                }));
        }
        let mut described = Contents {
            name: plain.name.clone(),
            format: Format::Ptx,
            is_described: true,
            ..Contents::default()
        };
        described.add_kernel(new_name, plain.signatures[rebuild.index].clone(), None);
        self.load_ptx(
            ptx,
            &described.into(),
            &JitOptions::new(),
            rebuild.waits_first,
        )
    }

    fn specialize(
        &self,
        text: &kiln_source::Text,
        origin: &Origin,
        index: usize,
        assumptions: &Assumptions,
    ) -> Result<Module> {
        let signature = &origin.binary.signatures()[index];
        // Inlining would copy a tensor map out of the parameters, which is where it must stay.
        if signature.params().iter().any(|param| param.align >= 64) {
            bail!(Unsupported, "it takes a tensor map");
        }
        let mut options = origin.options.clone();
        // The wrapper is asked for by name, since it is not marked in the usual way.
        options.compiler.instances = vec![wrapper::NAME.into()];
        options.compiler.raw_arch = options.compiler.raw_arch.map(|arch| arch.ptx());
        options.arch = Some(self.destination(&options)?.arch.ptx());
        let wrapped = Unit::Text(wrapper::wrap(text, signature, assumptions));
        let (binary, _) = self.compile(&[&wrapped], &options).map_err(|error| {
            let errors = error
                .report()
                .into_iter()
                .flat_map(|report| &report.diagnostics);
            match errors.into_iter().find(|found| found.is_error()) {
                Some(first) => Error::new(
                    ErrorKind::Unsupported,
                    format!(
                        "it does not compile as a device function: {}",
                        first.message
                    ),
                ),
                None => error,
            }
        })?;
        if origin.binary.0.dependencies.have_changed() {
            bail!(Unsupported, "a header has changed since it was built");
        }

        let mut ptx = parse(&binary)?;
        let wrapper = ptx
            .functions_mut()
            .find(|function| function.name == wrapper::NAME);
        let sizes = signature.params().iter().map(|param| param.size as u64);
        let Some(wrapper) =
            wrapper.filter(|found| found.parameters.iter().map(|param| param.size()).eq(sizes))
        else {
            bail!(
                Unsupported,
                "its parameters differ when it is a device function"
            );
        };
        let indices = |wanted: &dyn Fn(usize) -> bool| {
            Vec::from_iter((0..assumptions.params.len()).filter(|&at| wanted(at)))
        };
        wrapper.mark_read_only_loads(
            &indices(&|at| {
                matches!(
                    assumptions.params[at],
                    Assumed::Buffer {
                        is_read_only: true,
                        ..
                    }
                )
            }),
            &indices(&|at| matches!(signature.params()[at].kind, ParamKind::Pointer { .. })),
        );
        Ok(ptx)
    }

    /// Loads `ptx`, whose kernels are those of `described`.
    fn load_ptx(
        &self,
        mut ptx: Module,
        described: &Binary,
        jit: &JitOptions,
        waits_first: bool,
    ) -> Result<Loaded> {
        if waits_first {
            ptx.wait_for_earlier_kernels();
        }
        // The driver refuses a newer version outright, but takes the code if it uses nothing newer.
        if !self.device.is_emulated() {
            ptx.version = ptx
                .version
                .min(newest_ptx(toolkit::release(self.context.version)));
        }
        let image = ptx.to_string().into_bytes();
        let binary = Contents {
            image,
            ..(*described.0).clone()
        };
        Ok(Loaded {
            waits_first,
            ..self.load(binary.into(), jit)?
        })
    }
}

fn parse(binary: &Binary) -> Result<Module> {
    Module::parse(&String::from_utf8_lossy(binary.image())).map_err(|error| {
        Error::new(
            ErrorKind::Unsupported,
            format!("kiln cannot read its PTX: {error}"),
        )
    })
}

/// A second module has its own copy of each variable, which is right only if that never changes.
fn expect_no_state(ptx: &Module, plain: &Contents) -> Result<()> {
    for variable in ptx
        .variables()
        .filter(|variable| variable.space != Space::Shared)
    {
        let known = plain
            .variables
            .iter()
            .find(|known| known.symbol == variable.name);
        let never_changes = match known {
            Some(known) => variable.space == Space::Global && !known.is_mutable,
            None => {
                LITERALS
                    .iter()
                    .any(|start| variable.name.starts_with(start))
                    || variable.name.contains("__kiln_c")
            }
        };
        if !never_changes {
            let name = known.map_or(&variable.name, |known| &known.name);
            bail!(Unsupported, "it uses the module's variable `{name}`");
        }
    }
    Ok(())
}

/// The version of PTX that came with a release of CUDA.
fn newest_ptx(release: toolkit::Release) -> (u32, u32) {
    match release {
        (12, minor @ 6..) => (8, minor - 1),
        (major, minor) => (major.saturating_sub(4), minor),
    }
}
