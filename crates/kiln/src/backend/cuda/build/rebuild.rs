//! Builds kernels again by way of their PTX: specialised, checked, or able to overlap with the kernel ahead.
//!
//! The driver assembles the result, as well as ptxas would, and keeps it in its own cache.

use std::path::Path;
use std::sync::Arc;

use kiln_ptx::{Directive, Item, Module, Operand, Space, Variable};
use kiln_sys::toolkit;

use super::checks::options_for_checks;
use super::{Loader, wrapper};
use crate::backend::compile::{Claim, Loaded, Origin, Rebuild};
use crate::error::bail;
use crate::format::{
    self, Binary, BuildOptions, Contents, Diagnostic, Format, JitOptions, Severity, Unit,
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
        let is_checked = rebuild.checked_in.is_some();
        if units.len() > 1
            || origin.options.jit.has_symbols()
            || !is_checked && (compiler.relocatable || compiler.lto)
        {
            bail!(Unsupported, "it is linked from separate code");
        }
        if (compiler.debug || !origin.options.jit.is_empty())
            && (!is_checked || rebuild.assumptions.is_some())
        {
            bail!(
                Unsupported,
                "it is built for debugging, or with JIT options"
            );
        }
        let (symbol, signature) = (
            &plain.kernels[rebuild.index].symbol,
            &plain.signatures[rebuild.index],
        );
        let (whole, name) = match (units[0], rebuild.assumptions) {
            (Unit::Text(text), Some(assumptions)) => (
                Arc::new(self.specialize(text, origin, rebuild, assumptions)?),
                wrapper::NAME,
            ),
            (unit, None) if is_checked => (self.whole_ptx(unit, origin)?, &**symbol),
            (_, None) if plain.format == Format::Ptx => {
                (Arc::new(parse(&origin.binary)?), &**symbol)
            }
            _ => bail!(Unsupported, "it has no source"),
        };
        let (mut ptx, checks) = match rebuild.checked_in {
            Some(module) => self
                .add_checks(&whole, name, signature, origin, module)
                .map(|(ptx, checks)| (ptx, Some(checks)))?,
            None => {
                let mut ptx = Arc::unwrap_or_clone(whole);
                ptx.keep_only(name);
                expect_no_state(&ptx, origin)?;
                (ptx, None)
            }
        };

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
            let bounds = [
                ("minnctapersm", rebuild.min_blocks),
                ("maxnreg", rebuild.max_registers.map(|most| most as usize)),
            ];
            for (name, bound) in bounds
                .into_iter()
                .filter_map(|(name, bound)| Some((name, bound?)))
            {
                kernel.directives.retain(|own| own.name != name);
                kernel.directives.push(Directive {
                    name: name.into(),
                    operands: vec![Operand::Int(bound as i64)],
                });
            }
        }
        let mut described = Contents {
            name: plain.name.clone(),
            format: Format::Ptx,
            is_described: true,
            ..Contents::default()
        };
        described.add_kernel(new_name, signature.clone(), None);
        let loaded = self.load_ptx(
            ptx,
            &described.into(),
            &JitOptions::new(),
            rebuild.waits_first,
        )?;
        Ok(Loaded { checks, ..loaded })
    }

    fn specialize(
        &self,
        text: &kiln_source::Text,
        origin: &Origin,
        rebuild: Rebuild<'_>,
        assumptions: &Assumptions,
    ) -> Result<Module> {
        let signature = &origin.binary.signatures()[rebuild.index];
        // Inlining would copy a tensor map out of the parameters, which is where it must stay.
        if signature.params().iter().any(|param| param.align >= 64) {
            bail!(Unsupported, "it takes a tensor map");
        }
        let mut options = rebuild.checked_in.map_or_else(
            || origin.options.clone(),
            |_| options_for_checks(&origin.options),
        );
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

pub(super) fn parse(binary: &Binary) -> Result<Module> {
    let mut ptx = Module::parse(&String::from_utf8_lossy(binary.image())).map_err(|error| {
        Error::new(
            ErrorKind::Unsupported,
            format!("kiln cannot read its PTX: {error}"),
        )
    })?;
    // The compiler puts its working folder before the source's name, and the cache keeps that.
    for item in &mut ptx.items {
        if let Item::File(_, path) = item
            && Path::new(path).ends_with(binary.name())
        {
            *path = binary.name().replace(['\\', '"'], "/");
        }
    }
    Ok(ptx)
}

/// Whether no kernel writes it, and it is outside constant memory. `known` is what the plain code says of it.
pub(super) fn never_changes(variable: &Variable, known: Option<&format::Variable>) -> bool {
    match known {
        Some(known) => variable.space == Space::Global && !known.is_mutable,
        None => {
            LITERALS
                .iter()
                .any(|start| variable.name.starts_with(start))
                || variable.name.contains("__kiln_c")
        }
    }
}

fn expect_no_state(ptx: &Module, origin: &Origin) -> Result<()> {
    let plain = &*origin.binary.0;
    for variable in ptx.variables().filter(|own| own.space != Space::Shared) {
        let known = plain.variable(&variable.name);
        if !never_changes(variable, known)
            || known.is_some_and(|known| !origin.claim(known, Claim::Copy))
        {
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
