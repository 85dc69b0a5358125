//! Watches a CUDA program's calls, through CUPTI or the driver of `kiln emulate`.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, OsStr, c_char, c_void};
use std::mem::transmute;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, ptr, slice};

use super::device::{Device, HAS_TEXTURES, wait_for};
use super::driver::*;
use super::wire::{Launch, argument, flag, kind};
use super::{Result, graph, is_finished, offer, tell};
use crate::cuda::{DRIVER_API_DOMAIN, Library};

const RESOURCE_DOMAIN: u32 = 3;
const MODULE_LOADED: u32 = 6;
const PER_THREAD_STREAM: Handle = 2;
/// CUDA 12.4 was the first to tell the sizes of a kernel's parameters.
const OLDEST_DRIVER: i32 = 12040;

/// A call that is watched. A number is the place of a handle among its parameters' words.
#[derive(Clone, Copy)]
enum Call {
    Launch,
    LaunchCooperative,
    LaunchEx,
    Graph(graph::Call),
    /// It gives a new module or library.
    Load {
        is_library: bool,
        is_file: bool,
    },
    /// It may be the first use of a library, which loads its code.
    UsesLibrary(usize),
    UsesKernel(usize),
    MakesTexture,
}

impl Call {
    fn named(name: &str) -> Option<(Self, bool)> {
        let plain = name.trim_end_matches("_ptsz");
        let load = |is_library, is_file| Self::Load {
            is_library,
            is_file,
        };
        let call = match plain {
            "cuLaunchKernel" => Self::Launch,
            "cuLaunchCooperativeKernel" => Self::LaunchCooperative,
            "cuLaunchKernelEx" => Self::LaunchEx,
            "cuModuleLoad" => load(false, true),
            "cuModuleLoadData" | "cuModuleLoadDataEx" | "cuModuleLoadFatBinary" => {
                load(false, false)
            }
            "cuLibraryLoadFromFile" => load(true, true),
            "cuLibraryLoadData" => load(true, false),
            "cuLibraryGetModule" | "cuLibraryGetKernel" => Self::UsesLibrary(1),
            "cuLibraryGetGlobal" => Self::UsesLibrary(2),
            "cuFuncSetAttribute" => Self::UsesKernel(0),
            "cuKernelGetFunction" | "cuKernelSetAttribute" => Self::UsesKernel(1),
            "cuKernelGetAttribute" | "cuFuncGetAttribute" => Self::UsesKernel(2),
            "cuTexObjectCreate" | "cuSurfObjectCreate" => Self::MakesTexture,
            _ => Self::Graph(graph::Call::named(plain)?),
        };
        Some((call, plain != name))
    }
}

/// What is left to do when a call returns. It is told whether the call succeeded.
pub type Rest = Box<dyn FnOnce(bool)>;

thread_local! {
    /// Whether the calls of this thread are the capture's own.
    pub static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    static REST: Cell<Option<Rest>> = const { Cell::new(None) };
    /// The images that this thread has loaded in its present call.
    static LOADED: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

/// The watched calls by CUPTI's ids, and whether their null stream is the thread's own.
static CALLS: OnceLock<Vec<Option<(Call, bool)>>> = OnceLock::new();

/// The start of `CUpti_CallbackData`.
#[repr(C)]
struct CallData {
    is_exit: u32,
    _name: *const c_char,
    params: *const usize,
    status: *const u32,
    symbol: *const c_char,
}

/// `CUpti_ResourceData`, for a module.
#[repr(C)]
struct ResourceData {
    _context_and_handle: [usize; 2],
    module: *const ModuleData,
}

/// `CUpti_ModuleResourceData`.
#[repr(C)]
struct ModuleData {
    _id: u32,
    bytes: usize,
    cubin: *const u8,
}

/// # Safety
///
/// `cupti` is CUPTI.
pub unsafe fn subscribe(cupti: Library) -> Result {
    type Callback = unsafe extern "system" fn(*mut c_void, u32, u32, *const c_void);
    type Subscribe = unsafe extern "system" fn(&mut Handle, Callback, *mut c_void) -> u32;
    type Enable = unsafe extern "system" fn(u32, Handle, u32, u32) -> u32;
    type GetName = unsafe extern "system" fn(u32, u32, &mut *const c_char) -> u32;
    const ID_LIMIT: u32 = 2048;

    // SAFETY: the signatures are the header's, the callback is static, and so is each name.
    unsafe {
        if get(|version| cuDriverGetVersion(version)).is_ok_and(|version| version < OLDEST_DRIVER) {
            return Err("a capture needs a driver for CUDA 12.4, release 550, or later".into());
        }
        let (Some(subscribe), Some(enable), Some(get_name)) = (
            transmute::<*mut c_void, Option<Subscribe>>(cupti.symbol("cuptiSubscribe")),
            transmute::<*mut c_void, Option<Enable>>(cupti.symbol("cuptiEnableCallback")),
            transmute::<*mut c_void, Option<GetName>>(cupti.symbol("cuptiGetCallbackName")),
        ) else {
            return Err("CUPTI lacks its callback functions".into());
        };
        let call = |id| {
            let mut name = ptr::null();
            (get_name(DRIVER_API_DOMAIN, id, &mut name) == 0 && !name.is_null()).then_some(())?;
            Call::named(CStr::from_ptr(name).to_str().ok()?)
        };
        let (calls, mut subscriber) = (CALLS.get_or_init(|| (0..ID_LIMIT).map(call).collect()), 0);
        if subscribe(&mut subscriber, on_cupti, ptr::null_mut()) != 0 {
            return Err("another tool is using CUPTI".into());
        }
        enable(1, subscriber, RESOURCE_DOMAIN, MODULE_LOADED);
        for id in (0..ID_LIMIT).filter(|&id| calls[id as usize].is_some()) {
            enable(1, subscriber, DRIVER_API_DOMAIN, id);
        }
    }
    Ok(())
}

unsafe extern "system" fn on_cupti(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    // SAFETY: the domain and the id say what the data is.
    unsafe {
        if domain == RESOURCE_DOMAIN {
            let module = &*(*data.cast::<ResourceData>()).module;
            if !module.cubin.is_null() {
                loaded(slice::from_raw_parts(module.cubin, module.bytes));
            }
        } else if let Some(&Some(call)) = CALLS.get().and_then(|calls| calls.get(id as usize)) {
            let data = &*data.cast::<CallData>();
            match data.is_exit {
                0 => on_entry(call, data.params, data.symbol),
                _ => on_exit(*data.status == 0),
            }
        }
    }
}

/// The driver of `kiln emulate` calls this before each call, with no status, and after it.
#[unsafe(no_mangle)]
unsafe extern "C" fn kiln_on_emulated_call(
    name: *const u8,
    length: usize,
    words: &[usize; 11],
    status: Option<&u32>,
) {
    // SAFETY: the words are those of a call of this name.
    unsafe {
        let name = str::from_utf8_unchecked(slice::from_raw_parts(name, length));
        let Some(call) = Call::named(name) else {
            return;
        };
        let [function, gx, gy, gz, x, y, z, shared, stream, params, extra] = *words;
        let packed = LaunchParams {
            function,
            geometry: Geometry {
                grid: [gx, gy, gz].map(|size| size as u32),
                block: [x, y, z].map(|size| size as u32),
                shared_bytes: shared as u32,
            },
            stream,
            params,
            extra,
        };
        match (call.0, status) {
            (Call::Launch | Call::LaunchCooperative, None) => {
                on_entry(call, (&raw const packed).cast(), ptr::null())
            }
            (_, None) => on_entry(call, words.as_ptr(), ptr::null()),
            (_, Some(&status)) => on_exit(status == 0),
        }
    }
}

fn loaded(image: &[u8]) {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let number = NEXT.fetch_add(1, Relaxed);
    if !is_finished() {
        tell(kind::IMAGE, &[number], &[image]);
        let _ = LOADED.try_with(|loaded| loaded.borrow_mut().push(number));
    }
}

/// PTX is all that the emulator loads, and on a GPU it leads back to NVRTC's source.
///
/// # Safety
///
/// The driver has just loaded the image, or the file of that name.
unsafe fn loaded_if_ptx(image: *const c_char, is_file: bool) {
    // The first byte of a cubin, of a fatbin, and of the runtime's wrapper for one.
    let is_text = |first: u8| ![0x7f, 0x50, 0xb1].contains(&first);
    // SAFETY: a path and PTX end with a NUL.
    unsafe {
        if is_file {
            let path = OsStr::from_bytes(CStr::from_ptr(image).to_bytes());
            let text = fs::read(path)
                .ok()
                .filter(|bytes| bytes.first().copied().is_some_and(is_text));
            text.iter().for_each(|text| loaded(text));
        } else if is_text(*image.cast()) {
            loaded(CStr::from_ptr(image).to_bytes());
        }
    }
}

/// Tells which module the images of this call belong to, since kernels' names need not differ.
fn claim_images(module: impl FnOnce() -> Result<Handle>) {
    let images = LOADED.try_with(RefCell::take).unwrap_or_default();
    if !images.is_empty()
        && let Ok(module) = module()
    {
        tell(kind::OWNER, &[&[module as u64], &images[..]].concat(), &[]);
    }
}

/// Does `work` unless this thread is already at it, with the driver's calls in it unwatched.
fn as_own_work(work: impl FnOnce()) {
    if !IS_INSIDE.replace(true) {
        work();
        IS_INSIDE.set(false);
    }
}

fn on_exit(succeeded: bool) {
    as_own_work(|| {
        if let Ok(Some(rest)) = REST.try_with(Cell::take) {
            rest(succeeded)
        }
    })
}

/// # Safety
///
/// `params` is the call's struct of parameters, and `symbol` is null or a launch's kernel.
unsafe fn on_entry(
    (call, is_per_thread): (Call, bool),
    params: *const usize,
    symbol: *const c_char,
) {
    let stream = |given: Handle| match given {
        0 if is_per_thread => PER_THREAD_STREAM,
        _ => given,
    };
    // SAFETY: the caller's promise. A handle that a call gives is there once it has succeeded.
    let begin = || unsafe {
        let word = |index| *params.add(index);
        let claims = |module: unsafe fn(Handle) -> Result<Handle>, handle| -> Option<Rest> {
            Some(Box::new(move |succeeded| {
                succeeded.then(|| claim_images(|| module(handle)));
            }))
        };
        let _ = LOADED.try_with(RefCell::take);
        let (given, on) = match call {
            // A graph that has been changed needs its updates changed too, to the very end.
            Call::Graph(call) => return graph::on_entry(call, params, stream),
            _ if is_finished() => return None,
            Call::MakesTexture => {
                HAS_TEXTURES.store(true, Relaxed);
                return None;
            }
            Call::Load {
                is_library,
                is_file,
            } => {
                let (place, image) = (word(0) as *const Handle, word(1) as *const c_char);
                return Some(Box::new(move |succeeded| {
                    if succeeded {
                        loaded_if_ptx(image, is_file);
                        claim_images(|| {
                            if is_library {
                                library_module(*place)
                            } else {
                                Ok(*place)
                            }
                        });
                    }
                }));
            }
            Call::UsesLibrary(index) => return claims(library_module, word(index)),
            Call::UsesKernel(index) => return claims(kernel_module, word(index)),
            Call::Launch | Call::LaunchCooperative => {
                let params = params.cast::<LaunchParams>();
                let is_cooperative = matches!(call, Call::LaunchCooperative);
                let given = Given {
                    function: (*params).function,
                    geometry: (*params).geometry,
                    params: (*params).params,
                    extra: if is_cooperative { 0 } else { (*params).extra },
                    cluster: [0; 3],
                    is_cooperative,
                };
                (given, (*params).stream)
            }
            Call::LaunchEx => {
                let config = (word(0) as *const Config).as_ref()?;
                let attribute = |id| {
                    let mut all =
                        (0..config.attribute_count as usize).map(|at| config.attributes.add(at));
                    all.rfind(|&attribute| (*attribute).id == id)
                        .map(|attribute| (&raw const (*attribute).value).cast::<u32>())
                };
                let given = Given {
                    function: word(1),
                    geometry: config.geometry,
                    params: word(2),
                    extra: word(3),
                    cluster: attribute(CLUSTER_DIMENSION).map_or([0; 3], |value| *value.cast()),
                    is_cooperative: attribute(COOPERATIVE).is_some_and(|value| *value != 0),
                };
                (given, config.stream)
            }
        };
        take(&given, stream(on), symbol).or_else(|| claims(kernel_module, given.function))
    };
    as_own_work(|| {
        let rest = begin();
        let _ = REST.try_with(|slot| slot.set(rest));
    })
}

/// Offers a launch on a stream, and starts to take it if the command wants it.
unsafe fn take(given: &Given, stream: Handle, symbol: *const c_char) -> Option<Rest> {
    // SAFETY: the handles are the program's, and the driver checks them.
    unsafe {
        let symbol = match symbol.is_null() {
            true => name_of(given.function).ok()?,
            false => CStr::from_ptr(symbol).to_bytes(),
        };
        // A launch that goes into a graph is offered when the graph runs.
        if !super::is_sought(symbol) || get(|status| cuStreamIsCapturing(stream, status)) != Ok(0) {
            return None;
        }
        let connection = offer(symbol)?;
        let device = connection.check(Device::behind(stream))?;
        let launch = connection.check(device.entered(|| given.describe()))?;
        let device = device.about(&launch);
        device.begin(&connection, launch).then_some(())?;
        Some(Box::new(move |succeeded| {
            let ended = match succeeded {
                true => device.entered(|| wait_for(stream)),
                false => Err("the driver refused it".into()),
            };
            if connection.check(ended).is_some() {
                connection.after(&device);
            }
        }))
    }
}

/// A launch, as the program gives it to the driver.
pub struct Given {
    /// A `CUfunction` or a `CUkernel`.
    pub function: Handle,
    pub geometry: Geometry,
    /// The address of a list of the arguments' addresses, or else of one that gives them packed.
    pub params: usize,
    pub extra: usize,
    pub cluster: [u32; 3],
    pub is_cooperative: bool,
}

impl Given {
    /// # Safety
    ///
    /// The launch's context is current, and its arguments are as the driver needs them.
    pub unsafe fn describe(&self) -> Result<Launch> {
        // SAFETY: the caller's promise.
        unsafe {
            let (function, module) = function_and_module(self.function)?;
            claim_images(|| Ok(module));
            let (packed, mut arguments) = (self.packed(), Vec::new());
            let (mut offset, mut size) = (0, 0);
            // The driver does not tell the count: it fails past the last.
            while cuFuncGetParamInfo(function, arguments.len(), &mut offset, &mut size).is_ok() {
                let mut value = match (self.params as *const *const u8).is_null() {
                    true => packed.iter().skip(offset).take(size).copied().collect(),
                    false => {
                        let value = *(self.params as *const *const u8).add(arguments.len());
                        slice::from_raw_parts(value, size).to_vec()
                    }
                };
                value.resize(size, 0);
                arguments.push((argument::VALUE, value));
            }
            Ok(Launch {
                symbol: name_of(function)?.to_vec(),
                device: Vec::new(),
                module: module as u64,
                flags: u64::from(self.is_cooperative) * flag::COOPERATIVE,
                shared_bytes: self.geometry.shared_bytes.into(),
                size: self.geometry.grid.map(u64::from),
                block: self.geometry.block.map(u64::from),
                cluster: self.cluster.map(u64::from),
                arguments,
            })
        }
    }

    unsafe fn packed(&self) -> &[u8] {
        const BUFFER_POINTER: usize = 1;
        const BUFFER_SIZE: usize = 2;
        let (mut entry, mut start, mut size) = (self.extra as *const usize, 0, 0);
        // SAFETY: the list has pairs of a key and an address, and ends with a zero.
        unsafe {
            while !entry.is_null() && *entry != 0 {
                match [*entry, *entry.add(1)] {
                    [BUFFER_POINTER, address] => start = address,
                    [BUFFER_SIZE, address] => size = *(address as *const usize),
                    _ => {}
                }
                entry = entry.add(2);
            }
            match start {
                0 => &[],
                _ => slice::from_raw_parts(start as *const u8, size),
            }
        }
    }
}

/// A launch may be given a `CUkernel`, which stands for a function in each context.
unsafe fn function_and_module(handle: Handle) -> Result<(Handle, Handle)> {
    // SAFETY: the caller gives one kind of handle or the other, and the driver tells them apart.
    unsafe {
        let with_module = |function| Ok((function, get(|to| cuFuncGetModule(to, function))?));
        with_module(handle)
            .or_else(|_: String| with_module(get(|to| cuKernelGetFunction(to, handle))?))
    }
}

unsafe fn kernel_module(handle: Handle) -> Result<Handle> {
    // SAFETY: the caller gives a function or a kernel.
    Ok(unsafe { function_and_module(handle) }?.1)
}

unsafe fn library_module(library: Handle) -> Result<Handle> {
    // SAFETY: the caller gives a library.
    get(|module| unsafe { cuLibraryGetModule(module, library) })
}

/// # Safety
///
/// The handle is a function or a kernel. The name lives only as long as that is loaded.
pub unsafe fn name_of<'a>(handle: Handle) -> Result<&'a [u8]> {
    // SAFETY: the caller's promise.
    unsafe {
        let (function, module) = function_and_module(handle)?;
        claim_images(|| Ok(module));
        let name = get(|name| cuFuncGetName(name, function))?;
        Ok(CStr::from_ptr(name as *const c_char).to_bytes())
    }
}
