//! Launches of a program of the CUDA driver API, on the emulator and on a GPU.

use std::process::Command;

use kiln::Device;
use kiln_testkit::{Outcome, skip};

use super::{capture, identical, job, summary};
use crate::support::{Folder, contains, finish};

kiln_testkit::tests! {
    nvrtc:
        an_emulated_launch_is_tied_to_its_own_module,
        an_emulated_launch_keeps_what_nvrtc_compiled,
        emulated_pointers_and_variables_are_followed,
        an_emulated_graph_gives_each_launch_after_its_updates,
        an_emulated_replay_that_varies_or_lacks_a_texture_is_called_so;
    cuda:
        a_launch_is_tied_to_its_own_module,
        a_launch_keeps_what_nvrtc_compiled,
        pointers_and_variables_are_followed,
        a_graph_gives_each_launch_after_its_updates,
        a_replay_that_varies_or_lacks_a_texture_is_called_so,
        a_graphs_child_and_virtual_memory_are_followed,
}

struct Program {
    folder: Folder,
    device: String,
}

impl Program {
    fn test(device: &str, test: fn(&Self)) -> Outcome {
        let folder = Folder::new();
        if !folder.has_python("ctypes") {
            return skip("python", "it was not found");
        }
        folder.write("program.py", include_str!("driver_api.py"));
        folder.write("kernels.cu", include_str!("kernels.cu"));
        for shift in [0, 1] {
            folder.succeeds(&format!(
                "build kernels.cu -D SHIFT={shift} --arch compute_75 -o kernels{shift}.ptx"
            ));
        }
        test(&Self {
            folder,
            device: device.into(),
        });
        Ok(())
    }

    fn take(&self, flags: &str, case: &str) -> Command {
        let flags = format!("--device {} {flags}", self.device);
        capture(&self.folder, &flags, &format!("python3 program.py {case}"))
    }

    /// Takes a launch of `axpy` that must have the factor `a`, and gives what the program printed.
    #[track_caller]
    fn axpy(&self, case: &str, skip: usize, a: f32) -> String {
        let (said, summary) = identical(&mut self.take(&format!("-k axpy --skip {skip}"), case));
        assert_eq!(summary["in_graph"], ["graph", "child"].contains(&case));
        contains(
            &job(&self.folder),
            &[&format!(
                "[\n    \"bytes:{:08x}\"",
                a.to_bits().swap_bytes()
            )],
        );
        said.out
    }

    fn run(&self, flags: &str) -> Command {
        self.folder
            .command(&format!("run taken --device {} {flags}", self.device))
    }
}

macro_rules! on_both {
    ($($emulated:ident, $real:ident: $test:ident;)*) => {$(
        fn $emulated() -> Outcome {
            Program::test("emulator", $test)
        }

        fn $real(device: &Device) -> Outcome {
            Program::test(&device.info().id(), $test)
        }
    )*};
}

on_both! {
    an_emulated_launch_keeps_what_nvrtc_compiled, a_launch_keeps_what_nvrtc_compiled: compiled;
    an_emulated_launch_is_tied_to_its_own_module, a_launch_is_tied_to_its_own_module: modules;
    emulated_pointers_and_variables_are_followed, pointers_and_variables_are_followed: pointers;
    an_emulated_graph_gives_each_launch_after_its_updates, a_graph_gives_each_launch_after_its_updates: graph;
    an_emulated_replay_that_varies_or_lacks_a_texture_is_called_so, a_replay_that_varies_or_lacks_a_texture_is_called_so: verdicts;
}

fn modules(program: &Program) {
    // The second launch is of the module that was loaded last, and the third of the other.
    assert_eq!(program.axpy("plain", 1, 2.0), "52000.0\n");
    assert_eq!(program.axpy("plain", 2, 3.0), "52000.0\n");
    // `weights` is as the module had it.
    assert!(!job(&program.folder).contains("weights"));
    program.axpy("packed", 0, 5.0);
    contains(&job(&program.folder), &["\"@m0[16]\""]);
    finish(&mut program.run("--source kernels.cu -D SHIFT=1"), 0);
    let said = finish(&mut program.run("--source kernels.cu -D SHIFT=0"), 1);
    contains(&said.err, &["`y` is wrong: 60 of 64 values"]);
}

fn compiled(program: &Program) {
    let nvrtc = kiln::sys::nvrtc::find().unwrap();
    for (skip, half) in [(0, 2), (1, 1)] {
        let mut command = program.take(&format!("-k axpy --skip {skip}"), "compiled");
        assert_eq!(identical(command.env("NVRTC", &nvrtc)).1["file"], "mine.cu");
        contains(
            &job(&program.folder),
            &[&format!("HALF = \"{half}\""), "--fmad=false", "f32:"],
        );
    }
    finish(&mut program.run("-D HALF=1"), 0);
    finish(&mut program.run("-D HALF=2"), 1);
}

fn pointers(program: &Program) {
    let (_, summary) = identical(&mut program.take("-k gather", "table"));
    // The table, its three arrays, the output and the weights.
    assert_eq!(summary["memory_bytes"], 24 + 4 * 256 + 256 + 16);
    finish(&mut program.run("--source kernels.cu -D SHIFT=0"), 0);
}

fn graph(program: &Program) {
    for (skip, a) in [(0, 1.0), (3, 2.0), (4, 3.0), (7, 5.0)] {
        assert_eq!(program.axpy("graph", skip, a), "128896.0\n");
    }
    contains(
        &finish(&mut program.take("-k axpy --skip 8", "graph"), 2).err,
        &["only 8 times"],
    );
}

fn verdicts(program: &Program) {
    let said = finish(&mut program.take("-k timed", "clock"), 0);
    assert_eq!(summary(&said)["verdict"], "not deterministic");
    contains(
        &finish(&mut program.run(""), 0).err,
        &["varies from run to run"],
    );
    let said = finish(&mut program.take("-k sample", "texture"), 1);
    assert_eq!(summary(&said)["verdict"], "wrong");
    contains(&said.err, &["texture or surface objects"]);
}

fn a_graphs_child_and_virtual_memory_are_followed(device: &Device) -> Outcome {
    if device.info().is_emulated() {
        return skip(
            "gpu",
            "the emulator shows no child graph, and has no virtual memory",
        );
    }
    Program::test(&device.info().id(), |program| {
        program.axpy("child", 1, 2.0);
        let (said, summary) = identical(&mut program.take("-k last_of", "pieces"));
        assert_eq!(summary["memory_bytes"], (4 << 20) + 256);
        assert!(!said.err.contains("were moved"), "{}", said.err);
    })
}
