//! Gets a kernel's PTX, and has `kiln_ptx` add the checks of its bounds.

use std::sync::Arc;

use kiln_ptx::bounds::{Checks, Parameter, Shared};
use kiln_ptx::{Module, Variable};

use super::Loader;
use super::rebuild::{never_changes, parse};
use crate::backend::compile::Origin;
use crate::error::bail;
use crate::format::{BuildOptions, Format, JitOptions, Unit, c_string};
use crate::signature::{ParamKind, Signature, Type};
use crate::vocabulary::ModuleHandle;
use crate::{Error, ErrorKind, Result};

/// Checks need source lines, and code that is optimised and whole.
pub(super) fn options_for_checks(options: &BuildOptions) -> BuildOptions {
    let mut options = options.clone();
    let compiler = &mut options.compiler;
    (
        compiler.line_info,
        compiler.debug,
        compiler.relocatable,
        compiler.lto,
    ) = (true, false, false, false);
    options.jit = JitOptions::new();
    options
}

impl Loader<'_> {
    /// The PTX of all the module's kernels. It is parsed once.
    pub(super) fn whole_ptx(&self, unit: &Unit, origin: &Origin) -> Result<Arc<Module>> {
        let read = || {
            let mut options = options_for_checks(&origin.options);
            let arch = self.destination(&options)?.arch.ptx();
            let binary = match unit {
                Unit::Text(_) => {
                    (options.arch, options.compiler.raw_arch) =
                        (Some(arch), options.compiler.raw_arch.map(|arch| arch.ptx()));
                    let (binary, _) = self.compile(&[unit], &options)?;
                    if origin.binary.0.dependencies.have_changed() {
                        bail!(Unsupported, "a header has changed since it was built");
                    }
                    binary
                }
                Unit::Built(binaries) => match super::usable(binaries, arch)?
                    .into_iter()
                    .find(|own| own.format() == Format::Ptx)
                {
                    Some(binary) => binary.clone(),
                    None => bail!(
                        Unsupported,
                        "checks are added to PTX, and it has only machine code; build it from source, or bundle PTX with it"
                    ),
                },
            };
            parse(&binary).map(Arc::new)
        };
        origin.ptx.get_or_init(read).clone()
    }

    /// `module` is the plain code, whose variables the result shares.
    pub(super) fn add_checks(
        &self,
        ptx: &Module,
        kernel: &str,
        signature: &Signature,
        origin: &Origin,
        module: ModuleHandle,
    ) -> Result<(Module, Checks)> {
        // The driver copies each argument by the size that the PTX gives it.
        let sizes = signature.params().iter().map(|param| param.size as u64);
        let mut kernels = ptx
            .functions()
            .filter(|function| function.name == kernel)
            .peekable();
        if kernels.peek().is_none()
            || !kernels.all(|own| own.parameters.iter().map(Variable::size).eq(sizes.clone()))
        {
            bail!(
                Unsupported,
                "its PTX lacks it, or gives it other parameters"
            );
        }
        let parameters = signature.params().iter().map(|param| match param.kind {
            ParamKind::Pointer { .. } => Parameter::Pointer,
            _ if !signature.is_typed() || param.kind == ParamKind::Value(Type::Unknown) => {
                Parameter::Unknown
            }
            _ => Parameter::Value,
        });
        let plain = &*origin.binary.0;
        let share = |variable: &Variable| {
            let known = plain.variable(&variable.name);
            let found = c_string(&variable.name).and_then(|symbol| self.global(module, &symbol));
            // One with no declaration may be only read here, and still be written by the host.
            let is_undeclared = known.is_some_and(|known| known.element == Type::Unknown);
            match (known, found) {
                (_, found)
                    if never_changes(variable, known) && !(is_undeclared && found.is_ok()) =>
                {
                    Ok(None)
                }
                (Some(known), Ok((address, bytes))) => Ok(Some(Shared {
                    address,
                    bytes: bytes as u64,
                    is_writable: known.is_mutable,
                })),
                _ => Err(format!(
                    "it cannot share its module's variable `{}`",
                    known.map_or(&variable.name, |known| &known.name)
                )),
            }
        };
        let checked = ptx.check_bounds(kernel, &Vec::from_iter(parameters), &share);
        checked.map_err(|refusal| Error::new(ErrorKind::Unsupported, refusal.to_string()))
    }
}
