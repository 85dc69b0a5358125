//! A driver's objects, each kind with a type of its own.

use std::marker::PhantomData;

/// A driver's object of kind `K`, or an address. It owns nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Handle<K>(usize, PhantomData<K>);

macro_rules! kinds {
    ($($(#[$doc:meta])* $alias:ident: $kind:ident;)*) => {
        pub(crate) mod kind {
            $(
                #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
                pub(crate) enum $kind {}
            )*
        }
        $($(#[$doc])* pub(crate) type $alias = Handle<kind::$kind>;)*
    };
}

kinds! {
    /// A `CUcontext`, or OpenCL's platform or device.
    ContextHandle: Context;
    /// A `CUstream` or a `cl_command_queue`.
    QueueHandle: Queue;
    EventHandle: Event;
    /// A CUDA address or a `cl_mem`.
    MemoryHandle: Memory;
    /// An address on the host.
    HostPointer: Host;
    /// A `CUarray` or an image's `cl_mem`.
    ImageHandle: Image;
    /// What a kernel is given for an image or a sampler.
    ObjectHandle: Object;
    /// A `CUmodule` or a built `cl_program`.
    ModuleHandle: Module;
    /// A `CUfunction` or a `cl_kernel`.
    FunctionHandle: Function;
    GraphHandle: Graph;
    NodeHandle: Node;
    /// A graph that is ready to launch.
    InstanceHandle: Instance;
}

impl<K> Handle<K> {
    pub const NULL: Self = Self(0, PhantomData);

    #[inline]
    pub fn new<T>(pointer: *mut T) -> Self {
        Self(pointer.expose_provenance(), PhantomData)
    }

    #[inline]
    pub fn from_address(address: u64) -> Self {
        Self(address as usize, PhantomData)
    }

    #[inline]
    pub fn get<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    #[inline]
    pub fn address(self) -> u64 {
        self.0 as u64
    }
}
