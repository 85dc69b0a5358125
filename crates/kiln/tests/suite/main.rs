//! The one suite, which runs on every device present. Its kernels are embedded, so it can be moved.

mod allocator;
mod buffers;
mod build;
mod callbacks;
mod captures;
mod checked;
mod constants;
#[cfg(feature = "emulator")]
mod emulator;
mod faults;
mod graphs;
mod hopper;
mod images;
mod interop;
mod launches;
mod old_drivers;
mod optimize;
mod ordering;
mod pointers;
mod profile;
mod random;
mod specialize;
mod support;
mod temporaries;

fn main() {
    kiln_testkit::skip_on_emulator(include_str!("needs-a-gpu.txt"));
    kiln_testkit::run([
        allocator::tests(),
        buffers::tests(),
        build::tests(),
        callbacks::tests(),
        captures::tests(),
        checked::accesses::tests(),
        checked::fuzz::tests(),
        checked::nan::tests(),
        checked::holes::tests(),
        checked::refusals::tests(),
        checked::waits::tests(),
        constants::tests(),
        #[cfg(feature = "emulator")]
        emulator::tests(),
        faults::tests(),
        graphs::tests(),
        hopper::tests(),
        images::tests(),
        interop::tests(),
        #[cfg(feature = "cudarc")]
        interop::cudarc::tests(),
        #[cfg(feature = "dlpack")]
        interop::dlpack::tests(),
        #[cfg(feature = "ndarray")]
        interop::ndarray::tests(),
        #[cfg(feature = "tracing")]
        interop::tracing::tests(),
        launches::tests(),
        old_drivers::tests(),
        optimize::tests(),
        ordering::tests(),
        pointers::tests(),
        profile::tests(),
        random::tests(),
        specialize::tests(),
        temporaries::tests(),
    ]);
}
