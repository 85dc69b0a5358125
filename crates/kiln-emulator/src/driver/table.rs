//! The table from exported names to functions.
//!
//! Each function is safe Rust that returns a `Result`. The table wraps it twice: as a C function for this process, and
//! as a function of machine words for calls that `kiln emulate` passes on from another.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

use kiln_sys::Missing;
use kiln_sys::cuda::*;

use super::error::status;
use super::program::{self, In, Out, Untyped, pointer};
use super::stream::NULL_IS_PER_THREAD;
use super::{Result, cuInit};

/// The most parameters that a driver function has.
const WORDS: usize = 11;

/// Names from before `cuGetProcAddress`, whose `_v2` has the same signature.
const OLD_NAMES: [&str; 10] = [
    "cuCtxCreate",
    "cuCtxDestroy",
    "cuCtxPushCurrent",
    "cuCtxPopCurrent",
    "cuStreamDestroy",
    "cuEventDestroy",
    "cuMemHostRegister",
    "cuLinkCreate",
    "cuLinkAddData",
    "cuLinkAddFile",
];

type Kernel1 = In<CUDA_KERNEL_NODE_PARAMS_v1>;
type Kernel2 = In<CUDA_KERNEL_NODE_PARAMS>;
type Memcpy = In<CUDA_MEMCPY3D>;
type Memset = In<CUDA_MEMSET_NODE_PARAMS>;
type Host = In<CUDA_HOST_NODE_PARAMS>;
type Any = Out<CUgraphNodeParams>;

/// Lists functions by their modules. `name = function` is for one that has another name there.
macro_rules! table {
    ($(use $($module:ident)::+ { $($name:ident $(= $function:expr)?,)* })*) => {
        static TABLE: LazyLock<BTreeMap<&str, Entry>> = LazyLock::new(|| {
            let mut table = BTreeMap::new();
            $({
                #[allow(unused_imports)]
                use $($module)::+::*;
                $(table.insert(stringify!($name), entry(table!(@function $name $($function)?), Api::$name));)*
            })*
            table
        });
    };
    (@function $name:ident) => { $name };
    (@function $name:ident $function:expr) => { $function };
}

table! {
    use kiln_sys::cuda {
        cuInit, cuGetProcAddress, cuGetProcAddress_v2,
    }
    use super::capture {
        cuThreadExchangeStreamCaptureMode, cuStreamBeginCapture_v2, cuStreamBeginCaptureToGraph, cuStreamEndCapture,
        cuStreamIsCapturing, cuStreamGetCaptureInfo, cuStreamGetCaptureInfo_v2, cuStreamGetCaptureInfo_v3,
        cuStreamUpdateCaptureDependencies, cuStreamUpdateCaptureDependencies_v2,
    }
    use super::context {
        cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxReset, cuDevicePrimaryCtxSetFlags,
        cuDevicePrimaryCtxGetState, cuCtxCreate_v2, cuCtxCreate_v3, cuCtxCreate_v4, cuCtxDestroy_v2,
        cuCtxGetCurrent, cuCtxSetCurrent, cuCtxPushCurrent_v2, cuCtxPopCurrent_v2, cuCtxSynchronize,
        cuCtxSynchronize_v2, cuCtxGetDevice, cuCtxGetDevice_v2, cuCtxGetId, cuCtxGetApiVersion, cuCtxGetFlags,
        cuCtxSetFlags, cuCtxGetCacheConfig, cuCtxSetCacheConfig, cuCtxGetLimit, cuCtxSetLimit,
        cuCtxGetStreamPriorityRange, cuCtxEnablePeerAccess, cuCtxDisablePeerAccess,
        cuDevicePrimaryCtxRelease_v2 = cuDevicePrimaryCtxRelease,
        cuDevicePrimaryCtxReset_v2 = cuDevicePrimaryCtxReset,
        cuDevicePrimaryCtxSetFlags_v2 = cuDevicePrimaryCtxSetFlags, cuProfilerStart = no_profiler,
        cuProfilerStop = no_profiler,
    }
    use super::copy {
        cuMemcpy, cuMemcpyAsync, cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2,
        cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, cuMemcpyPeer, cuMemcpyPeerAsync, cuMemcpy2D_v2, cuMemcpy2DAsync_v2,
        cuMemcpy3D_v2, cuMemcpy3DAsync_v2, cuMemsetD8_v2, cuMemsetD8Async, cuMemsetD16_v2, cuMemsetD16Async,
        cuMemsetD32_v2, cuMemsetD32Async, cuMemsetD2D8_v2, cuMemsetD2D8Async, cuMemsetD2D16_v2, cuMemsetD2D16Async,
        cuMemsetD2D32_v2, cuMemsetD2D32Async, cuMemcpy2DUnaligned_v2 = cuMemcpy2D_v2,
    }
    use super::device {
        cuDriverGetVersion, cuGetExportTable, cuDeviceGetCount, cuDeviceGet, cuDeviceGetName, cuDeviceGetUuid,
        cuDeviceGetPCIBusId, cuDeviceTotalMem_v2, cuDeviceComputeCapability, cuDeviceCanAccessPeer,
        cuDeviceGetAttribute, cuDeviceGetUuid_v2 = cuDeviceGetUuid,
    }
    use super::error {
        cuGetErrorName, cuGetErrorString,
    }
    use super::event {
        cuEventCreate, cuEventDestroy_v2, cuEventRecord, cuEventRecordWithFlags, cuStreamWaitEvent, cuEventQuery,
        cuEventSynchronize, cuEventElapsedTime, cuEventElapsedTime_v2 = cuEventElapsedTime,
    }
    use super::graph {
        cuGraphCreate, cuGraphDestroy, cuGraphClone, cuGraphConditionalHandleCreate, cuGraphAddEmptyNode,
        cuGraphAddEventRecordNode, cuGraphAddEventWaitNode, cuGraphAddNode, cuGraphAddNode_v2,
        cuGraphKernelNodeSetAttribute, cuGraphDestroyNode, cuGraphAddDependencies, cuGraphAddDependencies_v2,
        cuGraphRemoveDependencies, cuGraphRemoveDependencies_v2, cuGraphGetNodes, cuGraphGetRootNodes,
        cuGraphGetEdges, cuGraphGetEdges_v2, cuGraphNodeGetDependencies, cuGraphNodeGetType,
        cuGraphKernelNodeGetParams_v2, cuGraphKernelNodeGetAttribute,
        cuGraphAddNode_v3 = cuGraphAddNode_v2, cuGraphAddKernelNode = add_typed::<Kernel1>,
        cuGraphAddKernelNode_v2 = add_typed::<Kernel2>, cuGraphAddHostNode = add_typed::<Host>,
        cuGraphAddChildGraphNode = add_typed::<CUgraph>, cuGraphAddMemcpyNode = add_in_context::<Memcpy>,
        cuGraphAddMemsetNode = add_in_context::<Memset>, cuGraphKernelNodeSetParams = set_parameters::<Kernel1>,
        cuGraphKernelNodeSetParams_v2 = set_parameters::<Kernel2>,
        cuGraphMemcpyNodeSetParams = set_parameters::<Memcpy>,
        cuGraphMemsetNodeSetParams = set_parameters::<Memset>, cuGraphHostNodeSetParams = set_parameters::<Host>,
        cuGraphNodeSetParams = set_parameters::<Any>,
    }
    use super::instance {
        cuGraphInstantiateWithFlags, cuGraphInstantiate, cuGraphInstantiateWithParams, cuGraphExecDestroy,
        cuGraphExecGetFlags, cuGraphUpload, cuGraphLaunch, cuGraphExecUpdate, cuGraphExecUpdate_v2,
        cuGraphNodeSetEnabled, cuGraphNodeGetEnabled, cuGraphInstantiate_v2 = cuGraphInstantiate,
        cuGraphExecKernelNodeSetParams = patch::<Kernel1>, cuGraphExecKernelNodeSetParams_v2 = patch::<Kernel2>,
        cuGraphExecHostNodeSetParams = patch::<Host>, cuGraphExecChildGraphNodeSetParams = patch::<CUgraph>,
        cuGraphExecNodeSetParams = patch::<Any>, cuGraphExecMemcpyNodeSetParams = patch_in_context::<Memcpy>,
        cuGraphExecMemsetNodeSetParams = patch_in_context::<Memset>,
    }
    use super::launch {
        cuLaunchKernel, cuLaunchCooperativeKernel, cuLaunchKernelEx, cuOccupancyMaxActiveBlocksPerMultiprocessor,
        cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cuOccupancyMaxPotentialBlockSize,
        cuOccupancyMaxPotentialBlockSizeWithFlags, cuOccupancyAvailableDynamicSMemPerBlock,
    }
    use super::memory {
        cuMemAlloc_v2, cuMemAllocPitch_v2, cuMemFree_v2, cuMemGetInfo_v2, cuMemAllocHost_v2, cuMemHostAlloc,
        cuMemFreeHost, cuMemHostGetFlags, cuMemHostGetDevicePointer_v2, cuMemHostRegister_v2, cuMemHostUnregister,
        cuMemAllocManaged, cuMemAdvise, cuMemAdvise_v2, cuMemPrefetchAsync, cuMemPrefetchAsync_v2,
        cuStreamAttachMemAsync, cuMemGetAddressRange_v2, cuPointerGetAttribute, cuPointerGetAttributes,
    }
    use super::module {
        cuModuleLoad, cuModuleLoadData, cuModuleLoadDataEx, cuModuleUnload, cuModuleGetFunction,
        cuModuleGetFunctionCount, cuModuleEnumerateFunctions, cuModuleGetGlobal_v2, cuModuleGetLoadingMode,
        cuFuncGetAttribute, cuFuncSetAttribute, cuFuncSetCacheConfig, cuFuncLoad, cuFuncGetModule, cuFuncGetName,
        cuFuncGetParamCount, cuFuncGetParamInfo, cuLibraryLoadData, cuLibraryLoadFromFile, cuLibraryUnload,
        cuLibraryGetModule, cuLibraryGetKernel, cuLibraryGetGlobal, cuKernelGetFunction, cuKernelGetAttribute,
        cuKernelSetAttribute, cuKernelGetParamInfo, cuLinkCreate_v2, cuLinkAddData_v2, cuLinkAddFile_v2,
        cuLinkComplete, cuLinkDestroy, cuModuleLoadFatBinary = cuModuleLoadData,
    }
    use super::pool {
        cuMemAllocAsync, cuMemAllocFromPoolAsync, cuMemFreeAsync, cuDeviceGetDefaultMemPool, cuDeviceGetMemPool,
        cuDeviceSetMemPool, cuMemPoolCreate, cuMemPoolDestroy, cuMemPoolTrimTo, cuMemPoolSetAccess,
        cuMemPoolGetAttribute, cuMemPoolSetAttribute,
    }
    use super::stream {
        cuStreamCreate, cuStreamCreateWithPriority, cuStreamDestroy_v2, cuStreamSynchronize, cuStreamQuery,
        cuStreamGetCtx, cuStreamGetDevice, cuStreamGetFlags, cuStreamGetPriority, cuStreamGetId, cuLaunchHostFunc,
        cuLaunchHostFunc_v2, cuStreamAddCallback,
    }
    use super::texture {
        cuArray3DCreate_v2, cuArrayCreate_v2, cuArrayGetDescriptor_v2, cuArrayDestroy, cuTexObjectCreate,
        cuSurfObjectCreate, cuTexObjectDestroy = destroy_object, cuSurfObjectDestroy = destroy_object,
    }
}

struct Entry {
    /// The address of the C function.
    native: u64,
    from_words: fn(&[u64; WORDS]) -> Result,
}

/// The second argument is the generated method, so that a wrong signature does not compile.
fn entry<F: Function<P>, P>(_: F, _: F::Generated) -> Entry {
    F::entry()
}

/// A driver function whose parameters are the tuple `P`.
trait Function<P> {
    type Generated;

    fn entry() -> Entry;
}

/// The only value of a function's type.
fn function_of<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: the type has no bytes, and `entry` was given a value of it, of which this is a copy.
    unsafe { std::mem::zeroed() }
}

macro_rules! functions {
    () => { functions!(@one); };
    ($first:ident $($rest:ident)*) => {
        functions!(@one $first $($rest)*);
        functions!($($rest)*);
    };
    (@one $($P:ident)*) => {
        impl<F: Fn($($P),*) -> Result + Copy, $($P: Parameter),*> Function<($($P,)*)> for F {
            type Generated = unsafe fn(&Api, $($P::C),*) -> std::result::Result<CUresult, Missing>;

            fn entry() -> Entry {
                extern "system" fn native<F: Fn($($P),*) -> Result + Copy, $($P),*>($($P: $P),*) -> CUresult {
                    status(|| function_of::<F>()($($P),*))
                }
                Entry {
                    native: program::address(native::<F, $($P),*> as *const ()),
                    from_words: |words| {
                        let [$($P,)* ..] = *words;
                        function_of::<F>()($(<$P as Parameter>::from_word($P)),*)
                    },
                }
            }
        }
    };
}
functions!(A B C D E G H I J K L);

/// A type that is passed as its C type is, in one machine word.
trait Parameter {
    type C;

    fn from_word(word: u64) -> Self;
}

macro_rules! parameters {
    ($(|$word:ident| $value:expr => $($ty:ty),+;)*) => {$($(
        impl Parameter for $ty {
            type C = Self;

            fn from_word($word: u64) -> Self {
                $value
            }
        }
    )+)*};
}

parameters! {
    |word| word => u64;
    |word| word as Self => u8, u16, u32, i32, usize;
    |word| pointer(word) => *const c_void;
    |word| Self(word as _) =>
        CUresult, CUdevice_attribute, CUfunc_cache, CUfunction_attribute, CUjitInputType, CUlaunchAttributeID, CUlimit,
        CUmem_advise, CUmemPool_attribute, CUpointer_attribute, CUstreamCaptureMode;
    // It only ever gives advice, which is not read.
    |_word| Self::default() => CUmemLocation;
    // SAFETY: a function pointer need only be non-null until it is called, which only its own process does.
    |word| unsafe { std::mem::transmute::<*mut (), Self>(pointer(word)) } => CUhostFn, CUstreamCallback, CUoccupancyB2DSize;
}

impl<T> Parameter for *mut T {
    type C = Self;

    fn from_word(word: u64) -> Self {
        pointer(word)
    }
}

impl<T> Parameter for In<T> {
    type C = *const T;

    fn from_word(word: u64) -> Self {
        Self(pointer(word))
    }
}

impl<T> Parameter for Out<T> {
    type C = *mut T;

    fn from_word(word: u64) -> Self {
        Self(pointer(word))
    }
}

/// The C function with this exported name, or null.
pub fn address(name: &str) -> *mut c_void {
    pointer(TABLE.get(name).map_or(0, |entry| entry.native))
}

/// Makes a call that the program of [`serve`](super::serve) made, to the function with this exported name.
pub fn call(name: &str, words: &[u64; WORDS]) -> CUresult {
    let plain = name.trim_end_matches("_ptsz").trim_end_matches("_ptds");
    NULL_IS_PER_THREAD.set(plain != name);
    let renamed = OLD_NAMES.contains(&plain).then(|| format!("{plain}_v2"));
    status(|| match TABLE.get(renamed.as_deref().unwrap_or(plain)) {
        _ if program::other().is_none() => {
            fail!(CUDA_ERROR_NOT_INITIALIZED, "no program is being served")
        }
        Some(entry) => (entry.from_words)(words),
        None if plain == "cuStreamBeginCapture" => super::capture::cuStreamBeginCapture_v2(
            pointer(words[0]),
            CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL,
        ),
        None if TABLE.contains_key(&*format!("{plain}_v2")) => {
            fail!(
                CUDA_ERROR_NOT_SUPPORTED,
                "{plain} is for 32-bit addresses, which the emulator lacks; call {plain}_v2"
            )
        }
        None => fail!(CUDA_ERROR_NOT_SUPPORTED, "the emulator lacks {plain}"),
    })
}

fn cuGetProcAddress(name: In<c_char>, function: Out<Untyped>, version: i32, flags: u64) -> Result {
    let found = Out(std::ptr::null_mut());
    cuGetProcAddress_v2(name, function, version, flags, found)?;
    match function.input().get()?.is_null() {
        true => fail!(
            CUDA_ERROR_NOT_FOUND,
            "the driver of CUDA {version} has no {}",
            name.text()?
        ),
        false => Ok(()),
    }
}

/// Gives the newest form of a function that `version` has.
fn cuGetProcAddress_v2(
    name: In<c_char>,
    function: Out<Untyped>,
    version: i32,
    flags: u64,
    found: Out<CUdriverProcAddressQueryResult>,
) -> Result {
    use CUdriverProcAddressQueryResult as Found;
    let name = name.text()?;
    let forms =
        Vec::from_iter(Api::functions().filter(|(form, _)| form.split('_').next() == Some(&name)));
    let known = forms.iter().filter(|(_, since)| *since as i32 <= version);
    // The oldest forms are not in the table, which then begins with `_v2`.
    let oldest =
        (!forms.is_empty() && forms.iter().all(|(form, _)| *form != name)).then_some(&*name);
    let newest = known
        .max_by_key(|(_, since)| since)
        .map(|(form, _)| *form)
        .or(oldest);
    let is_per_thread = flags
        & u64::from(CUdriverProcAddress_flags::CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM.0)
        != 0;
    let find = |form: &str| match program::other() {
        Some(program) => pointer(program.function(form)),
        None => address(form),
    };
    let endings: &[&str] = if is_per_thread {
        &["_ptsz", "_ptds", ""]
    } else {
        &[""]
    };
    let mut addresses = newest.into_iter().flat_map(|form| {
        endings
            .iter()
            .map(move |ending| find(&format!("{form}{ending}")))
    });
    let address = addresses.find(|address| !address.is_null());
    found.set_if_wanted(match (address, newest) {
        (Some(_), _) => Found::CU_GET_PROC_ADDRESS_SUCCESS,
        (None, None) if !forms.is_empty() => Found::CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT,
        (None, _) => Found::CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND,
    })?;
    function.set(address.unwrap_or(std::ptr::null_mut()))
}
