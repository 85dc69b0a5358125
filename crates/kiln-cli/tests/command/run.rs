//! `kiln run`

use std::process::Stdio;

use kiln::bytemuck::cast_slice;
use kiln::{Backend, Device};
use kiln_testkit::{Outcome, skip};
use serde_json::json;

use crate::support::{Folder, contains, finish, items, wait_until};

kiln_testkit::tests! {
    every_device:
        saxpy_prints_its_device_times_and_result,
        npy_files_go_in_and_come_out,
        a_wrong_result_exits_1_and_says_where,
        repeat_launches_that_many_times,
        empty_buffers_and_no_threads_succeed,
        a_source_runs_the_same_however_it_was_saved,
        arguments_that_do_not_fit_are_refused_by_parameter_and_type,
        bad_input_is_named_and_no_file_is_written,
        structs_vectors_and_aliases_can_be_passed,
        local_memory_can_be_passed,
        each_fault_ends_in_its_own_message,
        a_write_before_a_buffer_is_caught,
        printf_goes_to_stderr_and_leaves_json_whole,
        a_killed_run_leaves_no_worker_and_no_file;
    opencl: the_extension_picks_the_backend_and_typedefs_are_resolved;
    cuda: templates_and_constant_arrays_can_be_given, candles_softmax_agrees_with_numpy,
}

const SAXPY: &str = "run saxpy.* --global 4";

fn saxpy_prints_its_device_times_and_result(device: &Device) -> Outcome {
    let said = Folder::on(device).succeeds(&format!(
        "{SAXPY} -a -2.5 -a iota:4 -a fill:4:1 -a 4 --print y"
    ));
    contains(
        &said.out,
        &[
            &device.info().name,
            "\nbuild ",
            "\nkernel ",
            "y = [1.0, -1.5, -4.0, -6.5]",
        ],
    );
    Ok(())
}

fn npy_files_go_in_and_come_out(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    let big_endian = [1f32, 2.0, 3.0, 4.0].map(f32::to_be_bytes);
    folder.npy("x.npy", ">f4", "(4,)", big_endian.as_flattened());
    folder.npy(
        "y.npy",
        "<f4",
        "(2, 2)",
        cast_slice(&[10f32, 20.0, 30.0, 40.0]),
    );
    folder.npy(
        "right.npy",
        "<f8",
        "(4,)",
        cast_slice(&[12f64, 24.0, 36.0, 48.0]),
    );
    let report = folder.json(&format!(
        "{SAXPY} -a 2 -a x.npy -a y.npy -a 4 --save 2=y.npy --expect y=right.npy"
    ));
    assert_eq!(report["checks"][0]["max_difference"], 0.0);

    let saved = std::fs::read(folder.path("y.npy"))?;
    assert!(saved.ends_with(cast_slice(&[12f32, 24.0, 36.0, 48.0])));
    let again = folder.json(&format!("{SAXPY} -a 0 -a x.npy -a y.npy -a 4 --print 2"));
    assert_eq!(again["arrays"][0]["shape"], json!([2, 2]));
    assert_eq!(
        again["arrays"][0]["values"],
        json!([12.0, 24.0, 36.0, 48.0])
    );
    Ok(())
}

fn a_wrong_result_exits_1_and_says_where(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    let line = format!("{SAXPY} -a 1 -a fill:4:1 -a zeros:4 -a 3 --expect y=fill:4:1");
    folder.fails(&line, 1, &["`y` is wrong", "1 of 4", "[3]: 0.0 where 1.0"]);
    folder.succeeds(&format!("{line} --atol 1"));
    Ok(())
}

fn repeat_launches_that_many_times(device: &Device) -> Outcome {
    let line = format!("{SAXPY} -a 1 -a iota:4 -a zeros:4 -a 4 --repeat 1500 --print y");
    let report = Folder::on(device).json(&line);
    assert_eq!(
        report["arrays"][0]["values"],
        json!([0.0, 1500.0, 3000.0, 4500.0])
    );
    Ok(())
}

fn empty_buffers_and_no_threads_succeed(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    folder.succeeds("run saxpy.* --global 0 -a 2 -a rand:0 -a zeros:0 -a 0 --save y=y.npy");
    let said = folder.succeeds(
        "run saxpy.* --grid 0 --block 8 -a 2 -a y.npy -a y.npy -a 0 --print y --repeat 3",
    );
    contains(&said.out, &["y = []"]);
    Ok(())
}

fn a_source_runs_the_same_however_it_was_saved(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    let clean = std::fs::read_to_string(folder.path("saxpy.*"))?;
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let line = format!("{SAXPY} -a 2 -a iota:4 -a zeros:4 -a 4 --expect y=each:4:2*i");
    for bytes in [
        utf16,
        windows.into_bytes(),
        [b"// caf\xE9\n", clean.as_bytes()].concat(),
    ] {
        folder.write("saxpy.*", bytes);
        folder.succeeds(&line);
    }
    folder.write("saxpy.*", clean.replace(' ', "\u{a0} "));
    let said = folder.command(&line).output()?;
    // Some compilers take a no-break space for a space.
    assert!(said.status.success() || String::from_utf8(said.stderr)?.contains("U+00A0"));
    folder.write("saxpy.*", format!("\n\0{clean}"));
    let said = folder.command(&line).output()?;
    assert!(!said.status.success());
    contains(&String::from_utf8_lossy(&said.stderr), &["NUL", "2"]);
    Ok(())
}

fn arguments_that_do_not_fit_are_refused_by_parameter_and_type(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    folder.npy("ints.npy", "<i4", "(4,)", &[0; 16]);
    let cases: [(&str, &[&str]); 8] = [
        ("f64:2 zeros:4 zeros:4 4", &["`float a`", "f64", "f32"]),
        ("i32:2 zeros:4 zeros:4 4", &["`float a`", "i32", "f32"]),
        (
            "2 ints.npy zeros:4 4",
            &["float* x`", "ints.npy", "i32", "f32"],
        ),
        (
            "4 zeros:4 zeros:4 2.0",
            &["`int n`", "2.0 is a float", "i32"],
        ),
        ("2 zeros:4 zeros:4", &["takes 4 arguments, but 3"]),
        (
            "zeros:4 zeros:4 zeros:4 4",
            &["`float a`", "a value is needed"],
        ),
        ("2 7 zeros:4 4", &["float* x`", "a buffer is needed"]),
        (
            "2 zeros:4 zeros:4 2**31",
            &["`int n`", "outside the range of i32"],
        ),
    ];
    for (args, words) in cases {
        folder.fails(
            &format!("{SAXPY} -a {}", args.replace(' ', " -a ")),
            2,
            words,
        );
    }
    Ok(())
}

fn bad_input_is_named_and_no_file_is_written(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    folder.npy("short.npy", "<f4", "(4,)", &[0; 10]);
    let cases: [(&str, &[&str]); 10] = [
        ("-a zeros:4 --global 4 -k bumq", &["did you mean `bump`"]),
        ("-a zeros:4 --grid 1 --block 1024,1024", &["block", "1024"]),
        ("-a zeros:8 --global 5 --block 2", &["5", "2"]),
        ("-a short.npy --global 4", &["short.npy", "damaged"]),
        ("-a absent.npy --global 4", &["absent.npy"]),
        ("-a rand:10**13 --global 4", &["needs 40000000000000 bytes"]),
        ("-a zeros:4 --global 4 --print z", &["`z`", "`y`"]),
        ("-a zeros:4 --global 4 --expect y=zeros:5", &["[5]", "[4]"]),
        (
            "-a zeros:4 --global 4 --save y=absent/out.npy",
            &["cannot write absent/out.npy"],
        ),
        ("-a zeros:4", &["`global`", "`grid`"]),
    ];
    for (flags, words) in cases {
        // Were this kernel launched, it would crash.
        folder.fails(
            &format!("run faults.* -D FAULT=3 --save 0=out.npy {flags}"),
            2,
            words,
        );
    }
    assert_eq!(folder.files(), ["short.npy"]);
    Ok(())
}

fn structs_vectors_and_aliases_can_be_passed(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    folder.kernel(
        "mix.*",
        "typedef struct { char tag; float gain; short offset; } Params;
         kernel void mix_all(Params p, float4 v, global const Params* more, global const float4* x,
                             global float4* y, global const int* none) {
             y[0].x = p.tag + p.gain * p.offset;
             y[0].y = v.w * x[1].y;
             y[0].z = more[1].gain + (none == 0);
         }",
    );
    let args = "i8:1,f32:0.5,i16:6 1,2,3,4 fill:2:i8:0,f32:7,i16:0 same:y iota:2 null";
    let report = folder.json(&format!(
        "run mix.* --global 1 --print y -a {}",
        args.replace(' ', " -a ")
    ));
    assert_eq!(report["arrays"][0]["shape"], json!([2, 4]));
    assert_eq!(items(&report["arrays"][0]["values"])[..3], [4.0, 20.0, 8.0]);
    Ok(())
}

fn local_memory_can_be_passed(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    let (start, barrier) = match device.backend() {
        Backend::Cuda => (") { extern __shared__ int shelf[];", "__syncthreads()"),
        _ => (", local int* shelf) {", "barrier(CLK_LOCAL_MEM_FENCE)"),
    };
    let body =
        format!("int i = get_local_id(0); shelf[i] = y[i]; {barrier}; y[i] = shelf[63 - i]; }}");
    folder.kernel(
        "flip.*",
        &format!("kernel void flip(global int* y {start} {body}"),
    );
    folder
        .succeeds("run flip.* --grid 1 --block 64 -a iota:64 -a local:64 --expect y=each:64:63-i");
    Ok(())
}

fn each_fault_ends_in_its_own_message(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    let line = |flags| format!("run faults.* --global 4096 -a fill:4096:1 --save y=y.npy {flags}");
    folder.fails(&line("-D FAULT=1"), 1, &["does not compile"]);
    folder.fails(&line("-D FAULT=2 --timeout 0.5"), 1, &["`bump` timed out"]);
    folder.fails(&line("-D FAULT=3"), 1, &["`bump` crashed"]);
    folder.fails(
        &line("-D FAULT=5"),
        1,
        &["wrote past the end of `y`, at index 4096"],
    );
    assert_eq!((folder.files().len(), folder.processes()), (0, 0));
    folder.succeeds(&line("-D FAULT=0 --expect y=fill:4096:2"));
    Ok(())
}

fn a_write_before_a_buffer_is_caught(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    folder.kernel(
        "under.*",
        "kernel void under(global short* y, int at) { y[at] += 1; }",
    );
    folder.fails(
        "run under.* --global 1 -a zeros:3 -a -2",
        1,
        &["before the start of `y`, at index -2"],
    );
    folder.fails(
        "run under.* --global 1 -a zeros:3 -a 3",
        1,
        &["past the end of `y`, at index 3"],
    );
    Ok(())
}

fn printf_goes_to_stderr_and_leaves_json_whole(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    folder.kernel(
        "hello.*",
        r#"kernel void hello(int n) { printf("a line\nno newline %d", n); }"#,
    );
    let said = folder.succeeds("run hello.* --global 1 -a 42 --json");
    assert_eq!(said.json()["kernel"], "hello");
    contains(&said.err, &["a line\nno newline 42"]);
    Ok(())
}

fn a_killed_run_leaves_no_worker_and_no_file(device: &Device) -> Outcome {
    if !cfg!(target_os = "linux") {
        return skip("linux", "it counts processes in /proc");
    }
    let folder = Folder::on(device);
    let line = "run faults.* --global 64 -a fill:64:1 -D FAULT=2 --timeout 600 --save y=y.npy";
    let mut run = folder.command(line).stderr(Stdio::null()).spawn()?;
    wait_until("the worker starts", || folder.processes() >= 2);
    std::thread::sleep(std::time::Duration::from_millis(1500));
    run.kill()?;
    run.wait()?;
    wait_until("the worker ends", || folder.processes() == 0);
    assert_eq!(folder.files().len(), 0);
    Ok(())
}

fn the_extension_picks_the_backend_and_typedefs_are_resolved(device: &Device) -> Outcome {
    let line = |args: &str| format!("run typedefs.cl --global 1 --print y {args} -a zeros:1");
    let folder = Folder::on(device);
    folder.fails(&line("-a f64:1 -a f32:1.5,i32:4"), 2, &["bias", "f64"]);
    folder.fails(&line("-a 1 -a f32:1.5"), 2, &["Params p", "4 bytes", "8"]);
    let report = finish(
        Folder::new()
            .command(&line("-a 1 -a f32:1.5,i32:4 --json"))
            .env("KILN_DEVICE", "cuda"),
        0,
    );
    assert_eq!(report.json()["device"]["backend"], "OpenCL");
    assert_eq!(report.json()["arrays"][0]["values"], json!([7.0]));
    Ok(())
}

fn templates_and_constant_arrays_can_be_given(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    folder.write(
        "look.cu",
        "__constant__ int table[8];
         template <class T, int N> __global__ void look(T* y) { y[threadIdx.x] = N * table[threadIdx.x]; }",
    );
    folder.job(
        "job.toml",
        "file = 'look.cu'\nkernel = 'look<T, N>'\nglobal = 4\nargs = ['zeros:4']
         parameters = { T = ['double'], N = [3] }\nvariables = { table = 'i32:iota:4' }",
    );
    let array = &folder.json("run job.toml --print 0")["arrays"][0];
    assert_eq!(
        (&array["type"], &array["values"]),
        (&json!("f64"), &json!([0.0, 3.0, 6.0, 9.0]))
    );
    Ok(())
}

fn candles_softmax_agrees_with_numpy(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    let Some(candle) = std::env::var_os("KILN_TEST_CANDLE") else {
        return skip("candle", "KILN_TEST_CANDLE is not set");
    };
    if !folder.has_python("numpy") {
        return skip("numpy", "python3 cannot import it");
    }
    folder.python(
        "import numpy as np\n\
         x = np.random.default_rng(0).normal(0, 3, (4096, 4096)).astype(np.float32)\n\
         np.save('x.npy', x)\n\
         e = np.exp(x.astype(np.float64) - x.max(axis=1, keepdims=True))\n\
         np.save('right.npy', e / e.sum(axis=1, keepdims=True))",
    );
    let mut run = folder.command(
        "run -k softmax_f32 --grid 4096 --block 1,32 -a x.npy -a zeros:4096*4096 -a 4096 \
         --save 1=y.npy --expect 1=right.npy --atol 0",
    );
    finish(run.arg(std::path::absolute(candle)?.join("reduce.cu")), 0);
    folder.python(
        "import numpy as np\n\
         np.testing.assert_allclose(np.load('y.npy').reshape(4096, 4096), np.load('right.npy'), rtol=1e-4)",
    );
    Ok(())
}
