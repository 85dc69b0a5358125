//! Runs one test suite on every device present, and reports absent ones as skipped.
//!
//! | Variable | Meaning |
//! | --- | --- |
//! | `KILN_TEST_REQUIRE` | A list such as `cuda,opencl,nvrtc`: a skip for one of these fails. |
//! | `KILN_TEST_DEVICES` | A list such as `cuda:0,opencl:1`: the only devices to test. Each must be present. `emulator:0` is tested only if named. |
//! | `KILN_TEST_TIMEOUT` | The seconds after which one test ends the run. The default is 600. |
//!
//! Tests run one at a time: some hold a device shut, and Oclgrind is not thread-safe.

use std::error::Error;
use std::process::{Command, ExitCode};
use std::sync::{Mutex, OnceLock, mpsc};
use std::time::Duration;
use std::{env, fmt};

use kiln::{Backend, Device, DeviceInfo};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

/// What a test returns.
pub type Outcome = Result<(), Box<dyn Error>>;

/// One test, from [`tests!`].
#[derive(Debug)]
pub struct Test {
    #[doc(hidden)]
    pub name: String,
    #[doc(hidden)]
    pub body: Body,
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
#[allow(non_camel_case_types, reason = "each is a keyword of `tests!`")]
pub enum Body {
    every_device(fn(&Device) -> Outcome),
    cuda(fn(&Device) -> Outcome),
    opencl(fn(&Device) -> Outcome),
    nvrtc(fn() -> Outcome),
    host(fn() -> Outcome),
}

/// Defines `tests()` from groups such as `every_device: a, b; host: c`.
///
/// The groups `every_device`, `cuda` and `opencl` take a `&Device`; `nvrtc` and `host` take nothing.
#[macro_export]
macro_rules! tests {
    ($($group:ident: $($test:ident),+ $(,)?);* $(;)?) => {
        pub fn tests() -> Vec<$crate::Test> {
            let module = module_path!().split_once("::").map_or("", |(_, module)| module);
            vec![$($($crate::Test {
                name: format!("{module}::{}", stringify!($test)),
                body: $crate::Body::$group($test),
            },)+)*]
        }
    };
}

#[derive(Debug)]
struct Skipped(String);

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for Skipped {}

fn lists(variable: &str, word: &str) -> Option<bool> {
    Some(
        env::var(variable)
            .ok()?
            .split(',')
            .any(|listed| listed.trim() == word),
    )
}

/// Reports the test as skipped for want of `need`, or as failed if `KILN_TEST_REQUIRE` lists that.
pub fn skip(need: &str, why: impl fmt::Display) -> Outcome {
    match lists("KILN_TEST_REQUIRE", need) {
        Some(true) => Err(format!("{need} is required: {why}").into()),
        _ => Err(Box::new(Skipped(format!("needs {need}: {why}")))),
    }
}

const CHILD: &str = "KILN_TEST_CHILD";
const SKIPPED_STATUS: u8 = 77;
static CURRENT: Mutex<String> = Mutex::new(String::new());

/// Runs `rest` in a process of its own, which runs the whole test again up to this call.
pub fn isolated(rest: impl FnOnce() -> Outcome) -> Outcome {
    isolated_with(&[], rest)
}

/// As [`isolated`], with more variables in that process's environment.
pub fn isolated_with(variables: &[(&str, &str)], rest: impl FnOnce() -> Outcome) -> Outcome {
    if env::var_os(CHILD).is_some() {
        return rest();
    }
    let name = CURRENT.lock().map_err(|error| error.to_string())?.clone();
    let output = Command::new(env::current_exe()?)
        .env(CHILD, name)
        .envs(variables.iter().copied())
        .output()?;
    let said = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    match output.status.code() {
        Some(0) => Ok(()),
        Some(code) if code == SKIPPED_STATUS.into() => Err(Box::new(Skipped(said))),
        _ => Err(format!("{}\n{said}", output.status).into()),
    }
}

static NEEDS_A_GPU: OnceLock<&str> = OnceLock::new();

/// Names the tests that the emulator skips, in lines of `name: reason`. Call it before [`run`].
pub fn skip_on_emulator(list: &'static str) {
    NEEDS_A_GPU.get_or_init(|| list);
}

fn need_of_a_gpu(test: &str) -> Option<&'static str> {
    let mut lines = NEEDS_A_GPU.get()?.lines();
    lines.find_map(|line| line.strip_prefix(test)?.strip_prefix(": "))
}

/// Whether this test's device is the emulator in this process, which no other library can reach.
pub fn is_on_built_in_emulator() -> bool {
    CURRENT
        .lock()
        .is_ok_and(|name| name.ends_with("[emulator:0]"))
}

type Case = (String, Box<dyn FnOnce() -> Outcome + Send>);

/// Runs the tests that the command line selects, and ends the process.
pub fn run(files: impl IntoIterator<Item = Vec<Test>>) -> ! {
    if let Some(absent) = absent_device() {
        let present = Vec::from_iter(Device::list().iter().map(DeviceInfo::id));
        eprintln!("KILN_TEST_DEVICES names `{absent}`, which is not one of {present:?}");
        std::process::exit(1);
    }
    let mut cases = files.into_iter().flatten().flat_map(cases);
    let status = if let Ok(wanted) = env::var(CHILD) {
        let outcome = cases.find(|(name, _)| *name == wanted).map(watched);
        match outcome.unwrap_or_else(|| Err(format!("no test `{wanted}`").into())) {
            Ok(()) => 0,
            Err(error) => {
                eprintln!("{error}");
                if error.is::<Skipped>() {
                    SKIPPED_STATUS
                } else {
                    1
                }
            }
        }
    } else {
        let mut arguments = Arguments::from_args();
        arguments.test_threads = Some(1);
        let passed = libtest_mimic::run(&arguments, cases.map(trial).collect()).exit_code();
        u8::from(passed != ExitCode::SUCCESS)
    };
    std::process::exit(status.into())
}

/// A name in `KILN_TEST_DEVICES` that no device has. Its tests would otherwise vanish unseen.
fn absent_device() -> Option<String> {
    // Some tests run this program again with drivers hidden, so a list is checked only once.
    const CHECKED: &str = "KILN_TEST_DEVICES_CHECKED";
    let names = env::var("KILN_TEST_DEVICES").ok()?;
    if env::var(CHECKED).as_ref() == Ok(&names) {
        return None;
    }
    // SAFETY: `run` is the first thing that a test program does, so there is no other thread yet.
    unsafe { env::set_var(CHECKED, &names) };
    let listed = Device::list();
    let is_present = |name: &str| {
        listed.iter().any(|info| info.id() == name)
            || Device::open(name).is_ok_and(|device| device.info().id() == name)
    };
    let mut names = names.split(',').map(str::trim);
    names.find(|name| !is_present(name)).map(String::from)
}

fn trial(case: Case) -> Trial {
    Trial::ignorable_test(case.0.clone(), move || match watched(case) {
        Ok(()) => Ok(Completion::Completed),
        Err(error) if error.is::<Skipped>() => Ok(Completion::ignored_with(error)),
        Err(error) => Err(Failed::from(error)),
    })
}

/// A hung device cannot be recovered, so a test that takes too long ends the whole run.
fn watched((name, body): Case) -> Outcome {
    let seconds = env::var("KILN_TEST_TIMEOUT")
        .ok()
        .and_then(|seconds| seconds.parse().ok());
    let limit = Duration::from_secs(seconds.unwrap_or(600));
    name.clone_into(&mut *CURRENT.lock().map_err(|error| error.to_string())?);
    let (_running, ended) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        if ended.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
            eprintln!("\n{name} did not end in {limit:?}");
            std::process::abort();
        }
    });
    body()
}

fn cases(Test { name, body }: Test) -> Vec<Case> {
    let (backends, test): (&[Backend], _) = match body {
        Body::every_device(test) => (&[Backend::Cuda, Backend::OpenCl], test),
        Body::cuda(test) => (&[Backend::Cuda], test),
        Body::opencl(test) => (&[Backend::OpenCl], test),
        Body::host(test) => return vec![(name, Box::new(test))],
        Body::nvrtc(test) => {
            let with_nvrtc = move || match kiln::sys::nvrtc::api() {
                Ok(_) => test(),
                Err(_) => skip("nvrtc", "it was not found"),
            };
            return vec![(name, Box::new(with_nvrtc))];
        }
    };
    let mut cases: Vec<Case> = Vec::new();
    for backend in backends {
        let need = backend.to_string().to_lowercase();
        let Ok(devices) = devices(*backend) else {
            cases.push((
                format!("{name} [{need}]"),
                Box::new(move || skip(&need, "no device")),
            ));
            continue;
        };
        for info in devices {
            if lists("KILN_TEST_DEVICES", &info.id()) != Some(false) {
                let need = need_of_a_gpu(&name).filter(|_| info.is_emulated());
                cases.push((
                    format!("{name} [{}]", info.id()),
                    Box::new(move || match need {
                        Some(why) => skip("gpu", why),
                        None => test(&open(&info)?),
                    }),
                ));
            }
        }
    }
    cases
}

/// A backend's devices, and the emulator where `KILN_TEST_DEVICES` names it.
fn devices(backend: Backend) -> kiln::Result<Vec<DeviceInfo>> {
    if backend != Backend::Cuda || lists("KILN_TEST_DEVICES", "emulator:0") != Some(true) {
        return backend.devices();
    }
    let emulator = Device::open("emulator:0")?.info().clone();
    Ok(backend
        .devices()
        .into_iter()
        .flatten()
        .chain([emulator])
        .collect())
}

/// Devices stay open, since a CUDA context is slow to make.
fn open(info: &DeviceInfo) -> kiln::Result<Device> {
    static OPEN: Mutex<Vec<Device>> = Mutex::new(Vec::new());
    let device = Device::open(&info.id())?;
    if let Ok(mut open) = OPEN.lock() {
        open.push(device.clone());
    }
    Ok(device)
}
