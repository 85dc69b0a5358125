//! Which toolkit is chosen and advised for a driver and a GPU. The toolkits are real, and the driver
//! is the library's stand-in.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use kiln_testkit::{Outcome, skip};
use serde_json::Value;

use crate::support::{Folder, contains, finish, items};

kiln_testkit::tests! {
    host:
        the_toolkit_is_chosen_to_suit_the_driver_and_the_gpu,
        a_mismatch_is_reported_with_the_wheel_to_install,
        a_bundle_gives_a_gpu_the_first_entry_that_loads,
        nvjitlink_links_what_the_driver_refuses,
}

/// A machine with the stand-in driver, and no toolkit but those that a test names.
struct Machine {
    folder: Folder,
    /// Folders for `PYTHONPATH`.
    cuda_12: PathBuf,
    cuda_13: PathBuf,
}

fn on_a_stand_in(test: impl FnOnce(&Machine) -> Outcome) -> Outcome {
    let wheels = env::var_os("KILN_TEST_WHEELS").unwrap_or_default();
    let packages = env::split_paths(&wheels).flat_map(|nvidia| nvidia.parent().map(PathBuf::from));
    let Ok([_, cuda_12, cuda_13]) = <[_; 3]>::try_from(Vec::from_iter(packages)) else {
        return skip("headers", "KILN_TEST_WHEELS is not set");
    };
    let folder = Folder::new();
    folder.write(
        "stand_in.c",
        include_str!("../../../kiln/tests/suite/stand_in.c"),
    );
    let flags = ["-shared", "-fPIC", "-o", "libcuda.so.1", "stand_in.c"];
    finish(folder.program("cc").args(flags), 0);
    test(&Machine {
        folder,
        cuda_12,
        cuda_13,
    })
}

impl Machine {
    fn kiln(&self, line: &str, (driver, gpu): (&str, &str), toolkits: &[&PathBuf]) -> Command {
        let mut kiln = self.folder.command(line);
        kiln.env_clear()
            .envs(
                [
                    "HOME",
                    "KILN_CUDA_PATH",
                    "KILN_CACHE_DIR",
                    "OCL_ICD_VENDORS",
                ]
                .map(|name| (name, self.folder.path(""))),
            )
            .env("PYTHONPATH", env::join_paths(toolkits).unwrap())
            .envs([
                ("STAND_IN_VERSION", driver),
                ("STAND_IN_ARCH", gpu),
                ("STAND_IN_IS_STRICT", "1"),
            ]);
        kiln
    }

    /// Whether each of the doctor's checks passed, and what it said. The stand-in runs no kernels,
    /// so the doctor's own verdict is always a failure.
    fn doctor(
        &self,
        machine: (&str, &str),
        toolkits: &[&PathBuf],
    ) -> impl Fn(&str) -> (bool, String) + use<> {
        let report = finish(&mut self.kiln("doctor --json", machine, toolkits), 1).json();
        move |id| {
            let check = items(&report["checks"])
                .iter()
                .find(|check| check["id"] == id);
            let check = check.unwrap_or(&Value::Null);
            (check["ok"] == true, check["detail"].to_string())
        }
    }
}

fn the_toolkit_is_chosen_to_suit_the_driver_and_the_gpu() -> Outcome {
    on_a_stand_in(|machine| {
        let both = [&machine.cuda_13, &machine.cuda_12];
        for (driver_and_gpu, major, expected) in [
            (("13000", "90"), "13", &machine.cuda_13),
            (("12020", "90"), "12", &machine.cuda_12),
            (("13000", "70"), "12", &machine.cuda_12),
        ] {
            let check = machine.doctor(driver_and_gpu, &both);
            for id in ["nvrtc", "cuda-headers", "nvjitlink"] {
                let (is_ok, detail) = check(id);
                assert!(is_ok, "{driver_and_gpu:?}: {detail}");
                contains(&detail, &[&expected.display().to_string()]);
            }
            machine.folder.write(
                "major.cu",
                format!("static_assert(__CUDACC_VER_MAJOR__ == {major});"),
            );
            // The second has no device, like the tuner's compilers.
            for line in [
                "build major.cu",
                &format!("build major.cu --no-cache --arch {}", driver_and_gpu.1),
            ] {
                finish(&mut machine.kiln(line, driver_and_gpu, &both), 0);
            }
        }
        Ok(())
    })
}

fn a_mismatch_is_reported_with_the_wheel_to_install() -> Outcome {
    on_a_stand_in(|machine| {
        let (only_13, old_driver) = ([&machine.cuda_13], ("12020", "80"));
        let check = machine.doctor(old_driver, &only_13);
        for (id, wheel) in [
            ("nvrtc", "nvidia-cuda-nvrtc-cu12`"),
            ("nvjitlink", "nvidia-nvjitlink-cu12`"),
            ("cupti", "nvidia-cuda-cupti-cu12`"),
        ] {
            let (is_ok, detail) = check(id);
            // A toolkit in the system's own folders may suit.
            if !is_ok || detail.contains(&machine.cuda_13.display().to_string()) {
                assert!(!is_ok, "{detail}");
                contains(&detail, &["is for CUDA 13", "only CUDA 12.2", wheel]);
            }
        }
        if check("nvrtc").0 {
            return skip("no-toolkit", "the system has an NVRTC for CUDA 12");
        }
        let said = finish(&mut machine.kiln("build saxpy.cu", old_driver, &only_13), 1);
        contains(&said.err, &["only CUDA 12.2", "nvidia-cuda-nvrtc-cu12`"]);
        let said = finish(
            &mut machine.kiln("build saxpy.cu", ("13000", "70"), &only_13),
            2,
        );
        contains(&said.err, &["not sm_70", "nvidia-cuda-nvrtc-cu12`"]);
        Ok(())
    })
}

fn a_bundle_gives_a_gpu_the_first_entry_that_loads() -> Outcome {
    on_a_stand_in(|machine| {
        let toolkit = [&machine.cuda_13];
        let make = "build saxpy.cu --arch sm_80,sm_87 -o saxpy.kiln";
        finish(&mut machine.kiln(make, ("13000", "80"), &toolkit), 0);
        for (driver_and_gpu, expected) in [
            (("13000", "87"), "sm_87"),
            // A Jetson's cubin is not for a desktop GPU.
            (("13000", "89"), "sm_80"),
            // This driver refuses the cubins, which are of CUDA 13.
            (("12020", "89"), "compute_87"),
        ] {
            let built = finish(
                &mut machine.kiln("build saxpy.kiln --json", driver_and_gpu, &[]),
                0,
            );
            assert_eq!(built.json()["archs"][0], expected, "{driver_and_gpu:?}");
        }
        Ok(())
    })
}

fn nvjitlink_links_what_the_driver_refuses() -> Outcome {
    on_a_stand_in(|machine| {
        let folder = &machine.folder;
        folder.write(
            "caller.cu",
            "__device__ int f(); __global__ void k(int* y) { *y = f(); }",
        );
        folder.write("callee.cu", "__device__ int f() { return 7; }");
        let link = |toolkit: &PathBuf, code| {
            let mut kiln = machine.kiln(
                "build caller.cu --link callee.cu",
                ("12020", "80"),
                &[toolkit],
            );
            finish(kiln.env("STAND_IN_FAILS", "cuLinkAddData"), code)
        };
        #[cfg(unix)]
        {
            std::fs::create_dir(folder.path("nvidia"))?;
            let compiler = machine.cuda_12.join("nvidia/cuda_nvrtc");
            std::os::unix::fs::symlink(compiler, folder.path("nvidia/cuda_nvrtc"))?;
            if !machine.doctor(("12020", "80"), &[])("nvjitlink")
                .1
                .contains("libnvJitLink.so.12\"")
            {
                contains(
                    &link(&folder.path(""), 1).err,
                    &["newer", "nvidia-nvjitlink-cu12`"],
                );
            }
        }
        contains(&link(&machine.cuda_12, 0).out, &["k(int* y)", "registers"]);
        Ok(())
    })
}
