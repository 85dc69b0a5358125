//! The cache is never stale, and its failures cost only time.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime};

use kiln::cache::Cache;
use kiln::prelude::*;
use kiln_testkit::{Outcome, skip};

use super::{Folder, answer, answering, case, either, extension, for_sm_90, has, has_loaded_nvrtc};

kiln_testkit::tests! {
    every_device: no_change_to_a_header_is_missed, a_hit_keeps_signatures_and_warnings;
    opencl: includes_cl_follows_its_header, a_large_program_is_cached_with_its_headers;
    cuda: a_device_finds_what_was_compiled_without_one;
    nvrtc:
        nvrtc_misses_no_change_to_a_header,
        options_and_architectures_have_their_own_entries,
        what_cannot_be_listed_is_not_cached,
        a_damaged_entry_is_a_miss,
        the_least_recently_used_entries_go_first;
    host:
        a_hit_does_not_load_nvrtc,
        a_changed_toolkit_header_is_a_miss,
        a_full_or_unwritable_cache_gives_one_warning,
        sixteen_processes_build_at_once_while_some_are_killed,
        worker
}

/// Builds a file, and gives the `VALUE` that it was built with and whether it was cached.
type Build<'a> = &'a dyn Fn(&Source, &BuildOptions) -> kiln::Result<(i32, bool)>;

/// Tells its `VALUE` without being run, through the size of a parameter.
const TELLING: &str = "struct Sized { char bytes[VALUE]; }; __global__ void k(Sized sized) {}
    __global__ void filler(float* y) { *y = sqrtf(y[1] / y[2] + y[3]) * y[4]; }\n";

fn told(source: &Source, options: &BuildOptions) -> kiln::Result<(i32, bool)> {
    let binary = source.compile("compute_90".parse()?, options)?;
    let size = binary.signature("k")?.params()[0].size();
    assert!(
        has(binary.image(), &format!("[{size}]")),
        "the code and the signature disagree"
    );
    Ok((size as i32, binary.was_cached()))
}

fn check_header_changes(extension: &str, kernel: &str, build: Build) -> Outcome {
    let folder = Folder::new();
    let text = "#include <outer.h>\n#if __has_include(\"optional.h\")\n#define EXTRA 100\n#else\n#define EXTRA 0\n#endif\n\
                #include NAMED\n#define VALUE (INNER + EXTRA + BY_MACRO)\n";
    let source = folder.source(&format!("main.{extension}"), text.to_owned() + kernel)?;
    let options = folder
        .caching()
        .include_dir(folder.path("near"))
        .include_dir(folder.path("far"));
    let options = options.define("NAMED", "\"named.h\"");
    folder.write("far/outer.h", "#include \"inner.h\"\n");
    folder.write("named.h", "#define BY_MACRO 10\n");
    let inner = folder.write("far/inner.h", "#define INNER 1\n");
    let expect = |value| {
        assert_eq!(
            (build(&source, &options)?, build(&source, &options)?),
            ((value, false), (value, true))
        );
        Ok::<_, kiln::Error>(())
    };
    expect(11)?;

    let modified = inner.metadata()?.modified()?;
    folder.write("far/inner.h", "#define INNER 2\n");
    fs::File::options()
        .write(true)
        .open(&inner)?
        .set_modified(modified)?;
    expect(12)?;
    folder.write("named.h", "#define BY_MACRO 20\n");
    expect(22)?;
    folder.write("optional.h", "");
    expect(122)?;
    let nearer = folder.write("near/outer.h", "#define INNER 3\n");
    expect(123)?;
    fs::remove_file(nearer)?;
    expect(122)?;
    fs::remove_file(inner)?;
    assert!(build(&source, &options).is_err());
    Ok(())
}

fn no_change_to_a_header_is_missed(device: &Device) -> Outcome {
    check_header_changes(
        extension(device),
        &answering(device, "VALUE"),
        &|source, options| {
            let module = device.build(source, options)?;
            Ok((answer(&module)?, module.was_cached()))
        },
    )
}

fn nvrtc_misses_no_change_to_a_header() -> Outcome {
    check_header_changes("cu", TELLING, &told)
}

/// With kiln's cache off, only the driver's own could serve the old header.
fn includes_cl_follows_its_header(device: &Device) -> Outcome {
    let (folder, stream) = (Folder::new(), device.stream()?);
    let source = folder.source("includes.cl", case!("includes.cl"))?;
    for options in [folder.caching(), super::uncached()] {
        let options = options.include_dir(folder.path("my headers"));
        for (header, expected) in [
            (case!("my headers/scale.h"), 2.0),
            ("#define SCALE 3.0f\n", 3.0),
        ] {
            folder.write("my headers/scale.h", header);
            let scale = device.build(&source, &options)?.kernel("scale")?;
            let mut y = stream.filled(4, 1.0f32)?;
            // SAFETY: each of four threads touches its element.
            unsafe { stream.launch(&scale, Dims::global(4), (&mut y,))? };
            assert_eq!(stream.download(&y)?, [expected; 4]);
        }
    }
    Ok(())
}

fn a_large_program_is_cached_with_its_headers(device: &Device) -> Outcome {
    let folder = Folder::new();
    folder.write(
        "more.h",
        (0..5)
            .map(|n| format!("kernel void k{n}() {{}}\n"))
            .collect::<String>(),
    );
    let source = folder.source(
        "main.cl",
        "#include \"more.h\"\n".to_owned() + &answering(device, "6"),
    )?;
    for is_cached in [false, true] {
        let module = device.build(&source, &folder.caching())?;
        assert_eq!(
            (
                answer(&module)?,
                module.was_cached(),
                module.signatures().len()
            ),
            (6, is_cached, 6)
        );
    }
    Ok(())
}

fn a_hit_keeps_signatures_and_warnings(device: &Device) -> Outcome {
    let folder = Folder::new();
    let source = either(&("#warning mind this\n".to_owned() + &answering(device, "4")));
    let (first, second) = (
        device.build(&source, &folder.caching())?,
        device.build(&source, &folder.caching())?,
    );
    assert_eq!(
        (
            first.was_cached(),
            second.was_cached(),
            second.diagnostics().len()
        ),
        (false, true, 1)
    );
    assert_eq!(
        (first.signatures(), first.diagnostics()),
        (second.signatures(), second.diagnostics())
    );
    Ok(())
}

fn a_device_finds_what_was_compiled_without_one(device: &Device) -> Outcome {
    let (folder, source) = (Folder::new(), either(&answering(device, "4")));
    let arch = kiln::build::Arch::of(device.info()).ok_or("no architecture")?;
    match device.info().is_emulated() {
        true => source.compile(arch.ptx(), &folder.caching().line_info(true))?,
        false => source.compile(arch, &folder.caching())?,
    };
    assert!(device.build(&source, &folder.caching())?.was_cached());
    Ok(())
}

fn options_and_architectures_have_their_own_entries() -> Outcome {
    let (folder, source) = (Folder::new(), Source::cuda("test.cu", TELLING));
    let base = folder.caching().define("VALUE", 1);
    let variants = [
        ("sm_90", base.clone()),
        ("sm_80", base.clone()),
        ("compute_90", base.clone()),
        ("sm_90", base.clone().define("VALUE", 2)),
        ("sm_90", base.clone().fast_math(true)),
        ("sm_90", base.clone().max_registers(32)),
        ("sm_90", base.clone().flag(Backend::Cuda, "--fmad=false")),
    ];
    for is_cached in [false, true] {
        for (arch, options) in &variants {
            assert_eq!(
                source.compile(arch.parse()?, options)?.was_cached(),
                is_cached,
                "{options:?}"
            );
        }
    }
    assert!(!for_sm_90(&format!("{TELLING} "), &base)?.was_cached());
    Ok(())
}

fn what_cannot_be_listed_is_not_cached() -> Outcome {
    let folder = Folder::new();
    folder.write("found.h", "");
    let asking = "#define NAME <found.h>\n#if __has_include(NAME)\n#define VALUE 9\n#endif\n";
    for start in ["#define VALUE sizeof(__TIME__)\n", asking] {
        let source = Source::cuda("test.cu", start.to_owned() + TELLING);
        let options = folder.caching().include_dir(folder.path(""));
        assert_eq!(
            [told(&source, &options)?, told(&source, &options)?],
            [(9, false); 2]
        );
    }
    Ok(())
}

fn entries(folder: &Folder) -> std::io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder.path("cache"))?
        .flatten()
        .map(|entry| entry.path());
    Ok(paths
        .filter(|path| path.extension().is_some_and(|ending| ending == "kilncache"))
        .collect())
}

fn a_damaged_entry_is_a_miss() -> Outcome {
    let (folder, source) = (Folder::new(), Source::cuda("test.cu", TELLING));
    let build = |value| told(&source, &folder.caching().define("VALUE", value));
    build(2)?;
    let other = fs::read(&entries(&folder)?[0])?;
    Cache::at(folder.path("cache")).clear()?;
    build(1)?;
    let path = entries(&folder)?.remove(0);
    let whole = fs::read(&path)?;
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&[][..], &whole[..whole.len() - 1], &flipped, &other] {
        fs::write(&path, damaged)?;
        fs::write(folder.path("cache/kilncache.size"), damaged)?;
        assert_eq!([build(1)?, build(1)?], [(1, false), (1, true)]);
    }
    Ok(())
}

fn the_least_recently_used_entries_go_first() -> Outcome {
    let (folder, source) = (Folder::new(), Source::cuda("test.cu", TELLING));
    let own_file = folder.write("cache/notes.kilncache", "not kiln's");
    let build = |cache: &Cache, value| {
        told(
            &source,
            &BuildOptions::new()
                .cache(Some(cache.clone()))
                .define("VALUE", value),
        )
    };
    let unlimited = Cache::at(folder.path("cache"));
    build(&unlimited, 1)?;
    let cache = unlimited
        .clone()
        .with_limit(unlimited.usage()?.bytes * 9 / 2);
    for value in 2..9 {
        assert_eq!(
            [build(&cache, 1)?, build(&cache, value)?],
            [(1, true), (value, false)]
        );
        assert!(cache.usage()?.bytes <= cache.limit());
    }
    assert!(build(&cache, 8)?.1 && !build(&cache, 2)?.1);

    let partial = entries(&folder)?
        .into_iter()
        .find(|path| *path != own_file)
        .ok_or("no entry")?
        .with_extension("kilncache.1.partial");
    fs::File::create(&partial)?.set_modified(SystemTime::now() - Duration::from_secs(3600))?;
    let before = cache.usage()?.entries;
    assert_eq!(
        cache.clone().with_limit(cache.limit() / 4).prune()?.entries,
        before - 1
    );
    assert_eq!((cache.clear()?.entries, cache.usage()?.bytes), (1, 0));
    assert!(own_file.exists() && !partial.exists());
    Ok(())
}

const WORKER_FILE: &str = "KILN_TEST_WORKER_FILE";

/// The other processes of the tests below. It builds one file with three values, and says how.
fn worker() -> Outcome {
    let Some(file) = std::env::var_os(WORKER_FILE) else {
        return skip("parent", "other tests run it");
    };
    let mut hits = 0;
    for value in [1, 2, 3] {
        let (size, is_cached) = told(
            &Source::file(&file)?,
            &BuildOptions::new().define("VALUE", value),
        )?;
        assert_eq!(size, value);
        hits += i32::from(is_cached);
    }
    println!("{hits} hits, NVRTC loaded: {}", has_loaded_nvrtc()?);
    Ok(())
}

/// A worker that runs after the shell command `setup`.
fn worker_after(setup: &str, folder: &Folder) -> std::io::Result<Command> {
    let mut command = Command::new("sh");
    command
        .args([
            "-c",
            &format!("{setup}\nexec \"$0\" --exact build::cache::worker"),
        ])
        .arg(std::env::current_exe()?);
    command
        .env(WORKER_FILE, folder.path("main.cu"))
        .env("KILN_CACHE_DIR", folder.path("cache"))
        .env_remove("KILN_CACHE_MAX");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

/// All that a worker printed. It must have succeeded.
fn said(worker: Child) -> std::io::Result<String> {
    let output = worker.wait_with_output()?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{said}");
    Ok(said)
}

fn with_workers(text: &str, test: impl FnOnce(&Folder) -> Outcome) -> Outcome {
    if let Err(error) = kiln::sys::nvrtc::find() {
        return skip("nvrtc", error);
    }
    let folder = Folder::new();
    folder.write("main.cu", text);
    test(&folder)
}

fn a_hit_does_not_load_nvrtc() -> Outcome {
    with_workers(&format!("#include <cuda_fp16.h>\n{TELLING}"), |folder| {
        assert!(said(worker_after("", folder)?.spawn()?)?.contains("0 hits, NVRTC loaded: true"));
        assert!(said(worker_after("", folder)?.spawn()?)?.contains("3 hits, NVRTC loaded: false"));
        Ok(())
    })
}

fn a_changed_toolkit_header_is_a_miss() -> Outcome {
    with_workers(
        &format!("#include <library/outer.h>\n{TELLING}"),
        |folder| {
            folder.write("toolkit/include/nv/target", "");
            folder.write("toolkit/include/library/outer.h", "#include \"middle.h\"");
            folder.write(
                "toolkit/include/library/middle.h",
                "#define INNER <library/inner.h>\n#include INNER",
            );
            let mut roots = Vec::from_iter(
                std::env::var_os("KILN_CUDA_PATH")
                    .iter()
                    .flat_map(std::env::split_paths),
            );
            roots.push(folder.path("toolkit"));
            let roots = std::env::join_paths(roots)?;
            let long_ago = SystemTime::now() - Duration::from_secs(3600);
            for text in ["// one", "// two"] {
                let inner = folder.write("toolkit/include/library/inner.h", text);
                fs::File::options()
                    .write(true)
                    .open(inner)?
                    .set_modified(long_ago)?;
                for hits in ["0 hits", "3 hits"] {
                    assert!(
                        said(
                            worker_after("", folder)?
                                .env("KILN_CUDA_PATH", &roots)
                                .spawn()?
                        )?
                        .contains(hits)
                    );
                }
            }
            Ok(())
        },
    )
}

fn a_full_or_unwritable_cache_gives_one_warning() -> Outcome {
    with_workers(TELLING, |folder| {
        let setups = [
            "trap '' XFSZ; ulimit -f 1",
            "export KILN_CACHE_DIR=\"$KILN_TEST_WORKER_FILE/cache\"",
            "export KILN_CACHE_MAX=lots",
        ];
        for setup in setups {
            let said = said(worker_after(setup, folder)?.spawn()?)?;
            assert!(
                said.contains("0 hits") && said.matches("warning: ").count() == 1,
                "{said}"
            );
        }
        assert_eq!(Cache::at(folder.path("cache")).usage()?.bytes, 0);
        Ok(())
    })
}

fn sixteen_processes_build_at_once_while_some_are_killed() -> Outcome {
    // A limit on file size kills a process in the middle of its write.
    const DIES_WRITING: &str = "ulimit -c 0; ulimit -f 1";
    with_workers(TELLING, |folder| {
        let first = worker_after(DIES_WRITING, folder)?.output()?;
        let left = Cache::at(folder.path("cache")).usage()?;
        assert_eq!(
            (first.status.code(), left.entries, left.bytes > 0),
            (None, 0, true)
        );

        // The second round has room for two entries, so they are evicted while they are read.
        for limit in ["1G", "3k"] {
            let spawn = |n| {
                worker_after(if n % 4 == 0 { DIES_WRITING } else { "" }, folder)?
                    .env("KILN_CACHE_MAX", limit)
                    .spawn()
            };
            let mut workers: Vec<_> = (0..16).map(spawn).collect::<Result<_, _>>()?;
            for doomed in workers.iter_mut().skip(1).step_by(4) {
                std::thread::sleep(Duration::from_millis(150));
                doomed.kill()?;
            }
            for (n, mut worker) in workers.into_iter().enumerate() {
                if n % 4 < 2 {
                    worker.wait()?;
                } else {
                    assert!(!said(worker)?.contains("warning"));
                }
            }
            said(worker_after("", folder)?.spawn()?)?;
            assert!(said(worker_after("", folder)?.spawn()?)?.contains("3 hits"));
            Cache::at(folder.path("cache")).clear()?;
        }
        Ok(())
    })
}
