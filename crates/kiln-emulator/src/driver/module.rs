//! Modules, libraries and the linker. A library is a module of no context, and its kernels are its functions.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use std::time::Instant;

use kiln_sys::cuda::{CUfunction_attribute as Attribute, CUjit_option as Jit, *};

use super::device::DEFAULT_SHARED_BYTES;
use super::program::{self, In, Out, Untyped, pointer};
use super::{Driver, Result, lock};
use crate::{Checks, Kernel, Memory, Module, limits};

/// What the linker gives is its units of PTX, with this line between them.
const NEXT_UNIT: &str = "\n// The next unit of this link.\n";

pub struct Loaded {
    pub context: CUcontext,
    module: Module,
    functions: BTreeMap<String, CUfunction>,
}

pub struct Function {
    pub context: CUcontext,
    pub kernel: Kernel,
    pub max_dynamic_shared_bytes: u32,
    module: CUmodule,
}

pub struct Link {
    units: Vec<String>,
    options: Options,
}

/// The options of a load or a link. Those that shape machine code have nothing to act on.
#[derive(Clone, Copy)]
struct Options {
    count: u32,
    keys: Out<Jit>,
    values: Out<Untyped>,
}

impl Options {
    const NONE: Self = Self {
        count: 0,
        keys: Out(null_mut()),
        values: Out(null_mut()),
    };

    /// Does `work`, and fills in the logs and the time.
    fn around<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let keys = self.keys.input().list(self.count as usize)?;
        let slot = |key| {
            keys.iter()
                .position(|&other| other == key)
                .map(|index| self.values.at(index))
        };
        let started = Instant::now();
        let lacking = [Jit::CU_JIT_GLOBAL_SYMBOL_NAMES, Jit::CU_JIT_NEW_SM3X_OPT];
        let is_on = |key| {
            slot(key).is_some_and(|value| value.input().get().is_ok_and(|value| !value.is_null()))
        };
        let outcome = match lacking.into_iter().find(|&key| is_on(key)) {
            Some(key) => Err(failure!(
                CUDA_ERROR_NOT_SUPPORTED,
                "the emulator lacks {key:?}"
            )),
            None => work(),
        };
        let error = outcome
            .as_ref()
            .err()
            .map_or("", |failure| &failure.message);
        for (buffer, size, text) in [
            (
                Jit::CU_JIT_INFO_LOG_BUFFER,
                Jit::CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
                "",
            ),
            (
                Jit::CU_JIT_ERROR_LOG_BUFFER,
                Jit::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
                error,
            ),
        ] {
            if let (Some(buffer), Some(size)) = (slot(buffer), slot(size)) {
                let room = size.input().get()?.addr() as u32;
                let written =
                    Out(buffer.input().get()?.cast::<c_char>()).set_text(room as usize, text)?;
                size.set(pointer(written as u64))?;
            }
        }
        if let Some(time) = slot(Jit::CU_JIT_WALL_TIME) {
            time.field(0).set(started.elapsed().as_secs_f32() * 1e3)?;
        }
        outcome
    }
}

fn as_ptx(image: &[u8]) -> Result<String> {
    let what = match image {
        [0x7F, b'E', b'L', b'F', ..] => "a cubin",
        [0x50, 0xED, 0x55, 0xBA, ..] | [0xB1, 0x43, 0x62, 0x46, ..] => "a fatbin",
        _ => {
            let text = image.split(|&byte| byte == 0).next().unwrap_or_default();
            return Ok(String::from_utf8_lossy(text).into());
        }
    };
    fail!(
        CUDA_ERROR_NO_BINARY_FOR_GPU,
        "the emulator runs PTX, and this is {what}; compile for compute_80, as with `nvcc -ptx -arch=compute_80`"
    )
}

fn link(ptx: &str, memory: &Memory) -> Result<Module> {
    Ok(Module::link(&Vec::from_iter(ptx.split(NEXT_UNIT)), memory)?)
}

fn load(image: &[u8], options: Options, is_library: bool) -> Result<CUmodule> {
    let driver = lock()?;
    let (context, memory) = (
        if is_library {
            null_mut()
        } else {
            driver.current()?
        },
        driver.memory.clone(),
    );
    drop(driver);
    let module = options.around(|| link(&as_ptx(image)?, &memory))?;
    Ok(lock()?.modules.add(Loaded {
        context,
        module,
        functions: BTreeMap::new(),
    }))
}

impl Driver {
    fn function(&mut self, module: CUmodule, name: &str) -> Result<CUfunction> {
        let loaded = self.modules.get_mut(module)?;
        if let Some(&function) = loaded.functions.get(name) {
            return Ok(function);
        }
        let Some(kernel) = loaded.module.kernel(name) else {
            fail!(CUDA_ERROR_NOT_FOUND, "the module has no kernel `{name}`");
        };
        kernel.decode()?;
        let max_dynamic_shared_bytes = DEFAULT_SHARED_BYTES.saturating_sub(kernel.shared_bytes());
        let function = self.functions.add(Function {
            context: loaded.context,
            kernel,
            max_dynamic_shared_bytes,
            module,
        });
        loaded.functions.insert(name.into(), function);
        Ok(function)
    }
}

pub fn cuModuleLoad(module: Out<CUmodule>, path: In<c_char>) -> Result {
    module.set(load(&program::read_file(path)?, Options::NONE, false)?)
}

pub fn cuModuleLoadData(module: Out<CUmodule>, image: *const c_void) -> Result {
    cuModuleLoadDataEx(module, image, 0, Out(null_mut()), Out(null_mut()))
}

pub fn cuModuleLoadDataEx(
    module: Out<CUmodule>,
    image: *const c_void,
    count: u32,
    keys: Out<Jit>,
    values: Out<Untyped>,
) -> Result {
    module.set(load(
        &In(image.cast::<u8>()).terminated()?,
        Options {
            count,
            keys,
            values,
        },
        false,
    )?)
}

pub fn cuModuleUnload(module: CUmodule) -> Result {
    let mut driver = lock()?;
    let functions = driver.modules.remove(module)?.functions;
    functions
        .into_values()
        .try_for_each(|function| driver.functions.remove(function).map(drop))
}

pub fn cuModuleGetFunction(
    function: Out<CUfunction>,
    module: CUmodule,
    name: In<c_char>,
) -> Result {
    function.set(lock()?.function(module, &name.text()?)?)
}

pub fn cuModuleGetFunctionCount(count: Out<u32>, module: CUmodule) -> Result {
    count.set(lock()?.modules.get(module)?.module.kernels().count() as u32)
}

pub fn cuModuleEnumerateFunctions(
    functions: Out<CUfunction>,
    room: u32,
    module: CUmodule,
) -> Result {
    let mut driver = lock()?;
    let kernels = Vec::from_iter(
        driver
            .modules
            .get(module)?
            .module
            .kernels()
            .take(room as usize),
    );
    (kernels.iter().enumerate()).try_for_each(|(index, kernel)| {
        functions
            .at(index)
            .set(driver.function(module, kernel.name())?)
    })
}

pub fn cuModuleGetGlobal_v2(
    address: Out<CUdeviceptr>,
    bytes: Out<usize>,
    module: CUmodule,
    name: In<c_char>,
) -> Result {
    let name = name.text()?;
    let Some(variable) = lock()?.modules.get(module)?.module.variable(&name) else {
        fail!(CUDA_ERROR_NOT_FOUND, "the module has no variable `{name}`");
    };
    address
        .set_if_wanted(variable.address)
        .and(bytes.set_if_wanted(variable.len as usize))
}

pub fn cuModuleGetLoadingMode(mode: Out<CUmoduleLoadingMode>) -> Result {
    mode.set(CUmoduleLoadingMode::CU_MODULE_LAZY_LOADING)
}

pub fn cuFuncGetAttribute(value: Out<i32>, attribute: Attribute, function: CUfunction) -> Result {
    let driver = lock()?;
    let Function {
        kernel,
        max_dynamic_shared_bytes,
        ..
    } = driver.functions.get(function)?;
    value.set(match attribute {
        Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => kernel.max_threads() as i32,
        Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => kernel.shared_bytes() as i32,
        Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => kernel.local_bytes() as i32,
        Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
            *max_dynamic_shared_bytes as i32
        }
        // PTX has no limit on registers. This many never limit occupancy.
        Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS => 32,
        Attribute::CU_FUNC_ATTRIBUTE_PTX_VERSION | Attribute::CU_FUNC_ATTRIBUTE_BINARY_VERSION => {
            80
        }
        Attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => -1,
        _ if attribute.name().is_some() => 0,
        _ => fail!(
            CUDA_ERROR_INVALID_VALUE,
            "{} is not an attribute of a function",
            attribute.0
        ),
    })
}

pub fn cuFuncSetAttribute(function: CUfunction, attribute: Attribute, value: i32) -> Result {
    let mut driver = lock()?;
    let function = driver.functions.get_mut(function)?;
    let room = limits::SHARED_BYTES.saturating_sub(function.kernel.shared_bytes());
    match attribute {
        Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => match u32::try_from(value) {
            Ok(bytes) if bytes <= room => function.max_dynamic_shared_bytes = bytes,
            _ => fail!(
                CUDA_ERROR_INVALID_VALUE,
                "the kernel has room for {room} bytes of dynamic shared memory, not {value}"
            ),
        },
        Attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {}
        _ => fail!(
            CUDA_ERROR_NOT_SUPPORTED,
            "the emulator cannot set {attribute:?}"
        ),
    }
    Ok(())
}

pub fn cuFuncSetCacheConfig(function: CUfunction, _: CUfunc_cache) -> Result {
    cuFuncLoad(function)
}

pub fn cuFuncLoad(function: CUfunction) -> Result {
    lock()?.functions.get(function).map(drop)
}

pub fn cuFuncGetModule(module: Out<CUmodule>, function: CUfunction) -> Result {
    module.set(lock()?.functions.get(function)?.module)
}

pub fn cuFuncGetName(name: Out<*const c_char>, function: CUfunction) -> Result {
    name.set(program::keep_text(
        lock()?.functions.get(function)?.kernel.name(),
    ))
}

pub fn cuFuncGetParamCount(function: CUfunction, count: Out<usize>) -> Result {
    count.set(lock()?.functions.get(function)?.kernel.parameters().len())
}

pub fn cuFuncGetParamInfo(
    function: CUfunction,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Result {
    match lock()?
        .functions
        .get(function)?
        .kernel
        .parameters()
        .get(index)
    {
        Some(parameter) => offset
            .set(parameter.offset)
            .and(size.set_if_wanted(parameter.size)),
        None => fail!(
            CUDA_ERROR_INVALID_VALUE,
            "the kernel has no parameter {index}"
        ),
    }
}

pub fn cuLibraryLoadData(
    library: Out<CUlibrary>,
    image: *const c_void,
    keys: Out<Jit>,
    values: Out<Untyped>,
    count: u32,
    _: Out<CUlibraryOption>,
    _: Out<Untyped>,
    _: u32,
) -> Result {
    library.set(
        load(
            &In(image.cast::<u8>()).terminated()?,
            Options {
                count,
                keys,
                values,
            },
            true,
        )?
        .cast(),
    )
}

pub fn cuLibraryLoadFromFile(
    library: Out<CUlibrary>,
    path: In<c_char>,
    keys: Out<Jit>,
    values: Out<Untyped>,
    count: u32,
    _: Out<CUlibraryOption>,
    _: Out<Untyped>,
    _: u32,
) -> Result {
    library.set(
        load(
            &program::read_file(path)?,
            Options {
                count,
                keys,
                values,
            },
            true,
        )?
        .cast(),
    )
}

pub fn cuLibraryUnload(library: CUlibrary) -> Result {
    cuModuleUnload(library.cast())
}

pub fn cuLibraryGetModule(module: Out<CUmodule>, library: CUlibrary) -> Result {
    lock()?
        .modules
        .get(library.cast())
        .and_then(|_| module.set(library.cast()))
}

pub fn cuLibraryGetKernel(kernel: Out<CUkernel>, library: CUlibrary, name: In<c_char>) -> Result {
    cuModuleGetFunction(kernel.field(0), library.cast(), name)
}

pub fn cuLibraryGetGlobal(
    address: Out<CUdeviceptr>,
    bytes: Out<usize>,
    library: CUlibrary,
    name: In<c_char>,
) -> Result {
    cuModuleGetGlobal_v2(address, bytes, library.cast(), name)
}

pub fn cuKernelGetFunction(function: Out<CUfunction>, kernel: CUkernel) -> Result {
    cuFuncLoad(kernel.cast()).and_then(|()| function.set(kernel.cast()))
}

pub fn cuKernelGetAttribute(
    value: Out<i32>,
    attribute: Attribute,
    kernel: CUkernel,
    _: CUdevice,
) -> Result {
    cuFuncGetAttribute(value, attribute, kernel.cast())
}

pub fn cuKernelSetAttribute(
    attribute: Attribute,
    value: i32,
    kernel: CUkernel,
    _: CUdevice,
) -> Result {
    cuFuncSetAttribute(kernel.cast(), attribute, value)
}

pub fn cuKernelGetParamInfo(
    kernel: CUkernel,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Result {
    cuFuncGetParamInfo(kernel.cast(), index, offset, size)
}

pub fn cuLinkCreate_v2(
    count: u32,
    keys: Out<Jit>,
    values: Out<Untyped>,
    link: Out<CUlinkState>,
) -> Result {
    link.set(lock()?.links.add(Link {
        units: Vec::new(),
        options: Options {
            count,
            keys,
            values,
        },
    }))
}

fn add_unit(link: CUlinkState, kind: CUjitInputType, image: &[u8]) -> Result {
    let ptx = as_ptx(image)?;
    if kind != CUjitInputType::CU_JIT_INPUT_PTX {
        fail!(
            CUDA_ERROR_NOT_SUPPORTED,
            "the emulator links only PTX, and not {kind:?}"
        );
    }
    lock()?.links.get_mut(link)?.units.push(ptx);
    Ok(())
}

pub fn cuLinkAddData_v2(
    link: CUlinkState,
    kind: CUjitInputType,
    image: Untyped,
    bytes: usize,
    _name: In<c_char>,
    _: u32,
    _: Out<Jit>,
    _: Out<Untyped>,
) -> Result {
    add_unit(link, kind, &In(image.cast::<u8>()).bytes(bytes)?)
}

pub fn cuLinkAddFile_v2(
    link: CUlinkState,
    kind: CUjitInputType,
    path: In<c_char>,
    _: u32,
    _: Out<Jit>,
    _: Out<Untyped>,
) -> Result {
    add_unit(link, kind, &program::read_file(path)?)
}

pub fn cuLinkComplete(state: CUlinkState, image: Out<Untyped>, bytes: Out<usize>) -> Result {
    let driver = lock()?;
    let Link { units, options } = driver.links.get(state)?;
    let (ptx, options, room) = (
        units.join(NEXT_UNIT),
        *options,
        driver.settings.memory_bytes,
    );
    drop(driver);
    options.around(|| link(&ptx, &Memory::new(room, Checks::Bounds)))?;
    bytes.set_if_wanted(ptx.len() + 1)?;
    image.set(program::keep_text(&ptx).cast_mut().cast())
}

pub fn cuLinkDestroy(link: CUlinkState) -> Result {
    lock()?.links.remove(link).map(drop)
}
