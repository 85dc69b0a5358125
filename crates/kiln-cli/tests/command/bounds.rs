//! `--check-bounds`, for `run` and `bench`.

use kiln::Device;
use kiln_testkit::Outcome;
use serde_json::{Value, json};

use crate::support::{Folder, contains, finish, items};

kiln_testkit::tests! {
    cuda: an_access_outside_is_named, pointers_reach_the_jobs_buffers;
    nvrtc: it_works_on_the_emulator;
    opencl: opencl_is_refused, the_setting_names_a_kernel_that_writes_nan,
}

fn it_works_on_the_emulator() -> Outcome {
    let emulator = Device::open("emulator")?;
    an_access_outside_is_named(&emulator)?;
    pointers_reach_the_jobs_buffers(&emulator)
}

fn an_access_outside_is_named(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    let saxpy = |x| format!("saxpy.cu --global 8 -a 2 -a iota:{x} -a zeros:8 -a 8 --check-bounds");
    let bench = "bench --max-time 0.01 --no-peak";
    for command in ["run", "run --specialize", "run --repeat 3", bench] {
        // Guard bands miss a read, and the emulator's own report has no index.
        let words = ["`saxpy` read x[7], but `x` has 7 elements (saxpy.cu:3"];
        folder.fails(&format!("{command} {}", saxpy(7)), 1, &words);
    }
    let right = format!("{} --expect y=each:8:2*i", saxpy(8));
    assert_eq!(folder.json(&format!("run {right}"))["bounds_checked"], true);
    let said = folder.succeeds(&format!("run {right} --specialize"));
    contains(&said.out, &["(saxpy, checked, specialised)"]);

    let timed = folder.json(&format!("{bench} {right} --specialize"));
    let form = |row: &Value| ["bounds_checked", "specialized"].map(|key| row[key] == true);
    let mut forms = Vec::from_iter(items(&timed["variants"]).iter().map(form));
    forms.sort();
    assert_eq!(
        forms,
        [[false, false], [false, true], [true, false], [true, true]]
    );
    Ok(())
}

fn pointers_reach_the_jobs_buffers(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    folder.write(
        "k.cu",
        "__global__ void k(const int* const* table, const int* part, const int* x, int* y, int i, int j) {
            *y = table[0][i] + table[1][1] + part[j] + x[0];
        }",
    );
    let line = |i, j| {
        format!(
            "run k.cu --global 1 --buffer pool=i32:iota:4 -a table:@pool,@x -a @pool[2] -a fill:2:100 -a zeros:1 -a {i} -a {j} --check-bounds"
        )
    };
    let ran = folder.json(&format!("{} --print y", line(3, 1)));
    assert_eq!(ran["arrays"][0]["values"], json!([206]));
    folder.fails(&line(4, 1), 1, &["`k` read", "k.cu:2"]);
    folder.fails(&line(3, 2), 1, &["read part[2], but `part` has 2 elements"]);
    Ok(())
}

fn opencl_is_refused(device: &Device) -> Outcome {
    for command in ["run", "bench"] {
        let line =
            format!("{command} saxpy.cl --global 4 -a 2 -a iota:4 -a zeros:4 -a 4 --check-bounds");
        Folder::on(device).fails(&line, 2, &["Oclgrind"]);
    }
    Ok(())
}

fn the_setting_names_a_kernel_that_writes_nan(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    let line = "run saxpy.cl --global 4 -a inf -a iota:4 -a zeros:4 -a 4";
    let said = finish(folder.command(line).env("KILN_CHECK", "nan"), 1);
    contains(&said.err, &["`saxpy` wrote NaN to y[0]"]);
    Ok(())
}
