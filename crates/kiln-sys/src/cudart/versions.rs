//! The tables of the major versions.

/// A major version's module: its own items, over the shared ones.
macro_rules! version_module {
    ($module:ident, $major:literal, $generated:literal, $wheel:literal, $linux:literal, $windows:literal) => {
        #[doc = concat!("The whole runtime API of CUDA ", $major, ".")]
        ///
        /// The shared items are all here too, and this `Api` dereferences to the shared one.
        pub mod $module {
            use crate::library::{Library, Origin, Spec};

            pub use crate::cudart::generated::*;
            pub use crate::cudart::{cudaCpuDeviceId, cudaFuncCache, cudaInvalidDeviceId};
            pub use crate::cudart::{cudaOutputMode, cudaStreamLegacy, cudaStreamPerThread};

            library_module!($generated, extends crate::cudart::Api);

            static SPEC: Spec = Spec {
                title: concat!("the CUDA ", $major, " runtime"),
                product: "CUDA",
                remedy: $crate::library::Remedy::Text(concat!(
                    "install it with `pip install ", $wheel, "`, or set KILN_CUDA_PATH"
                )),
                origin: Origin::Runtime,
                linux: &[$linux],
                windows: &[$windows],
                macos: &["libcudart.dylib"],
                removed: &[],
                prepare,
                resolve: crate::cudart::resolve,
            };

            fn prepare(library: &Library) -> Result<(), String> {
                match crate::cudart::major_version(library)? {
                    $major => Ok(()),
                    other => Err(format!("is the runtime of CUDA {other}")),
                }
            }

            impl std::ops::Deref for Api {
                type Target = crate::cudart::Api;

                #[inline]
                fn deref(&self) -> &Self::Target {
                    &self.base
                }
            }
        }
    };
}

version_module!(
    v11,
    11,
    "../generated/cudart_11.rs",
    "nvidia-cuda-runtime-cu11",
    "libcudart.so.11.0",
    "cudart64_110.dll"
);
version_module!(
    v12,
    12,
    "../generated/cudart_12.rs",
    "nvidia-cuda-runtime-cu12",
    "libcudart.so.12",
    "cudart64_12.dll"
);
version_module!(
    v13,
    13,
    "../generated/cudart_13.rs",
    "nvidia-cuda-runtime",
    "libcudart.so.13",
    "cudart64_13.dll"
);
