//! Reads the kernels and variables that PTX declares.

use kiln_ptx::{Function, Module, Space, Variable};

use super::symbols::{KernelSymbol, Symbols, VariableSymbol, sized_param};
use crate::error::{Result, bail};

/// Only the declarations are read, so a damaged body is left for the driver to report.
pub(crate) fn read(name: &str, ptx: &str) -> Result<Symbols> {
    let module = match Module::outline(ptx) {
        Ok(module) => module,
        Err(error) => bail!(InvalidInput, "{name} is damaged: {error}"),
    };
    let to_size = |bytes| usize::try_from(bytes).unwrap_or(usize::MAX);
    let param = |param: &Variable| sized_param(to_size(param.size()), to_size(param.alignment()));
    let kernel = |kernel: &Function| KernelSymbol {
        symbol: kernel.name.clone(),
        params: kernel.parameters.iter().map(param).collect(),
        max_block_threads: kernel.max_threads(),
    };
    let variable = |variable: &Variable| VariableSymbol {
        symbol: variable.name.clone(),
        in_constant_memory: variable.space == Space::Const,
    };
    let kernels = module
        .functions()
        .filter(|function| function.is_kernel && function.body.is_some());
    let variables = module
        .variables()
        .filter(|variable| matches!(variable.space, Space::Global | Space::Const));
    Ok(Symbols {
        kernels: kernels.map(kernel).collect(),
        variables: variables.map(variable).collect(),
        target: module
            .target
            .iter()
            .find_map(|word| word.strip_prefix("sm_"))
            .map(str::to_owned),
        ..Symbols::default()
    })
}
