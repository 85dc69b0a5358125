//! The type of every public item, as declarations that compile only while the item keeps it.
//!
//! A function is restated with its generics in square brackets, and calls the real one. So a
//! parameter may come to accept more, but not less, and a safe function cannot become `unsafe`.

#![allow(clippy::type_complexity, reason = "types are written out on purpose")]

macro_rules! functions {
    ($($($path:ident)::+ $([$($generics:tt)*])? ($($arg:ident: $ty:ty),*) $(-> $out:ty)?
        $(where [$($bounds:tt)*])?;)*) => {$(
        const _: () = {
            #[allow(clippy::needless_lifetimes, reason = "they are restated as they are")]
            fn _restated<$($($generics)*)?>($($arg: $ty),*) $(-> $out)? $(where $($bounds)*)? {
                $($path)::+($($arg),*)
            }
        };
    )*};
}

macro_rules! unsafe_functions {
    ($($($path:ident)::+ $([$($generics:tt)*])? ($($arg:ident: $ty:ty),*) $(-> $out:ty)?
        $(where [$($bounds:tt)*])?;)*) => {$(
        const _: () = {
            #[deny(unused_unsafe)]
            unsafe fn _restated<$($($generics)*)?>($($arg: $ty),*) $(-> $out)? $(where $($bounds)*)? {
                // SAFETY: it is never called.
                unsafe { $($path)::+($($arg),*) }
            }
        };
    )*};
}

macro_rules! fields {
    ($($owner:ty { $($field:ident: $ty:ty),* })*) => {$($(
        const _: fn($owner) -> $ty = |value| value.$field;
    )*)*};
}

macro_rules! variants {
    ($($owner:ident: $($variant:ident),*;)*) => {$(
        const _: &[$owner] = &[$($owner::$variant),*];
    )*};
}

/// A bound on a concrete type must hold where it is declared.
macro_rules! traits {
    ($($bounds:tt)*) => {
        fn bounded() where $($bounds)* {}
        const _: fn() = bounded;
    };
}

mod build;
mod checked;
mod device;
mod graph;
mod interop;
mod launch;
mod memory;
mod names;
mod optimize;
mod profile;
mod programs;
mod report;
mod stream;
mod sys;
mod tune;
