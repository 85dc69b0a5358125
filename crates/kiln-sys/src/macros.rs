//! What the generated tables expand to. Each expansion is kept small, since there are hundreds.

/// A C enum as an integer newtype.
macro_rules! c_enum {
    ($name:ident: $repr:ty; $($constant:ident = $value:literal,)*) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub $repr);

        impl $name {
            $(pub const $constant: Self = Self($value);)*

            /// The C name of this value, if the headers have one.
            #[inline]
            pub fn name(self) -> Option<&'static str> {
                $crate::macros::name_of(self.0 as i64, &[$($value),*], concat!($(stringify!($constant), " "),*))
            }
        }

        impl std::fmt::Debug for $name {
            #[inline]
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                $crate::macros::debug_enum(f, self.name(), stringify!($name), self.0 as i64)
            }
        }

        impl std::ops::BitOr for $name {
            type Output = Self;
            #[inline]
            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }
    };
}

/// The first of the space-separated `names` whose entry in `values` is `value`.
pub(crate) fn name_of(value: i64, values: &[i64], names: &'static str) -> Option<&'static str> {
    let index = values.iter().position(|&known| known == value)?;
    names.split(' ').nth(index)
}

pub(crate) fn debug_enum(
    f: &mut std::fmt::Formatter<'_>,
    name: Option<&str>,
    type_name: &str,
    value: i64,
) -> std::fmt::Result {
    match name {
        Some(name) => f.write_str(name),
        None => write!(f, "{type_name}({value})"),
    }
}

/// Types that are only ever behind a pointer.
macro_rules! c_opaque {
    ($($name:ident,)*) => {
        $(#[repr(C)] pub struct $name([u8; 0]);)*
    };
}

/// A C struct or union.
macro_rules! c_record {
    (#[$repr:meta] $keyword:tt $name:ident; $($field:ident: $ty:ty,)*) => {
        #[$repr]
        #[derive(Clone, Copy)]
        pub $keyword $name {
            $(pub $field: $ty,)*
        }

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                // SAFETY: every field is a number, a raw pointer, an optional function pointer or
                // a record of those, and zero is valid for each.
                unsafe { std::mem::zeroed() }
            }
        }
    };
}

/// A library's functions, as the methods of `Api`. The parent module supplies `SPEC` and `Extended`.
macro_rules! c_functions {
    ($($since:literal $name:ident($($param:ident: $ty:ty),*) -> $result:ty;)*) => {
        enum Slot {
            $($name,)*
        }

        const COUNT: usize = [$($since),*].len();

        pub(super) static FUNCTIONS: [$crate::library::Function; COUNT] = [$($crate::library::Function {
            name: stringify!($name),
            since: $since,
            spec: &super::SPEC,
        },)*];

        /// The loaded library. Each C function is a method, with the safety rules that its
        /// vendor's manual gives.
        pub struct Api {
            slots: [$crate::library::Slot; COUNT],
            pub(super) base: super::Extended,
        }

        impl Base for Api {
            fn new(library: $crate::library::Library) -> Self {
                Self { slots: [const { $crate::library::Slot::new() }; COUNT], base: Base::new(library) }
            }

            #[inline(always)]
            fn library(&self) -> &$crate::library::Library {
                self.base.library()
            }

            fn slot(&self, name: &str) -> Option<(&$crate::library::Slot, &'static $crate::library::Function)> {
                match FUNCTIONS.iter().position(|function| function.name == name) {
                    Some(index) => Some((&self.slots[index], &FUNCTIONS[index])),
                    None => self.base.slot(name),
                }
            }
        }

        impl Api {
            #[inline(always)]
            fn entry(&self, index: usize) -> Result<*mut c_void, $crate::Missing> {
                self.slots[index].get(self.library(), &FUNCTIONS[index])
            }

            /// The address of the function that the method called `name` calls, if this library
            /// has it.
            pub fn address(&self, name: &str) -> Option<std::ptr::NonNull<c_void>> {
                let (slot, function) = self.slot(name)?;
                std::ptr::NonNull::new(slot.get(self.library(), function).ok()?)
            }

            /// Makes the method called `name` call `replacement` from now on, and returns the
            /// address that it called before. A function that the library lacks is left missing.
            ///
            /// This is how a tracer sees calls at no cost to a program that is not traced.
            ///
            /// # Safety
            ///
            /// `replacement` must have that function's signature, keep its promises, and stay
            /// callable for good.
            #[doc(hidden)]
            pub unsafe fn intercept(
                &self,
                name: &str,
                replacement: std::ptr::NonNull<c_void>,
            ) -> Option<std::ptr::NonNull<c_void>> {
                self.address(name)?;
                std::ptr::NonNull::new(self.slot(name)?.0.replace(replacement.as_ptr()))
            }

            $(
                #[inline]
                pub unsafe fn $name(&self, $($param: $ty),*) -> Result<$result, $crate::Missing> {
                    match self.entry(Slot::$name as usize) {
                        // SAFETY: the address was resolved for this signature, in a library that
                        // is never unloaded. The caller answers for the arguments.
                        Ok(address) => unsafe {
                            let function: unsafe extern "system" fn($($ty),*) -> $result =
                                std::mem::transmute(address);
                            Ok(function($($param),*))
                        },
                        Err(missing) => Err(missing),
                    }
                }
            )*
        }
    };
}

/// The generated items of one library, and the ways to find and load it.
macro_rules! library_module {
    ($generated:literal) => {
        library_module!($generated, extends $crate::library::Library);
    };
    ($generated:literal, extends $base:ty) => {
        use $crate::library::Base as _;

        type Extended = $base;

        #[allow(
            missing_docs,
            missing_debug_implementations,
            nonstandard_style,
            clippy::all
        )]
        mod generated {
            #[allow(unused_imports)]
            use std::ffi::{c_char, c_void};
            use $crate::library::Base;
            include!($generated);
        }
        pub use generated::*;
        // By name, to hide the `Api` of a table that this one extends.
        pub use self::generated::Api;

        /// The first library that is found and loads. The answer is kept for the life of the
        /// process, and the library is never unloaded.
        #[inline]
        pub fn api() -> Result<&'static Api, $crate::Error> {
            static API: std::sync::OnceLock<Result<Api, $crate::Error>> =
                std::sync::OnceLock::new();
            match API.get_or_init(|| $crate::library::Library::search(&SPEC).map(Api::new)) {
                Ok(api) => Ok(api),
                Err(error) => Err(error.clone()),
            }
        }

        /// The first file of [`find_all`], without loading it.
        ///
        /// [`api`] loads this file unless it is damaged or the system's loader prefers another:
        /// [`Api::path`] has the last word.
        pub fn find() -> Result<std::path::PathBuf, $crate::Error> {
            $crate::search::first_file(&SPEC)
        }

        /// Every copy of the library in the folders that are searched, in their order.
        pub fn find_all() -> Vec<std::path::PathBuf> {
            $crate::search::all_files(&SPEC)
        }

        impl Api {
            /// Loads the library at `path`, for good.
            ///
            /// # Safety
            ///
            /// The file must be this library, or one with the same ABI. Its initialisers run.
            pub unsafe fn open(path: impl AsRef<std::path::Path>) -> Result<Self, $crate::Error> {
                // SAFETY: the caller vouches for the file.
                unsafe { $crate::library::Library::open(&SPEC, path.as_ref()) }.map(Self::new)
            }

            /// The file that was loaded.
            pub fn path(&self) -> &std::path::Path {
                self.library().path()
            }

            /// Whether the method called `name` can be called. This searches by name, so keep the
            /// answer if it is needed often.
            pub fn has(&self, name: &str) -> bool {
                self.address(name).is_some()
            }
        }

        impl std::fmt::Debug for Api {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_tuple("Api").field(&self.path()).finish()
            }
        }
    };
}
