//! The stored form of a capture. The sample is `driver_api.py table`, taken on the emulator.

use std::fs;

use kiln_testkit::Outcome;

use super::job;
use crate::support::{Folder, items};

kiln_testkit::tests! {
    host:
        a_capture_of_the_first_version_replays,
        a_damaged_or_newer_capture_is_refused,
        a_job_that_is_cut_short_is_never_a_capture,
}

macro_rules! files {
    ($($name:literal),*) => {
        [$(($name, &include_bytes!(concat!("version-1/", $name))[..])),*]
    };
}

const RUN: &str = "run taken --device emulator";

fn sample() -> Folder {
    let folder = Folder::new();
    fs::create_dir(folder.path("taken")).unwrap();
    let files = files![
        "job.toml",
        "code.ptx",
        "v0.before",
        "m0.before",
        "m1.before",
        "m1.after",
        "m2.before",
        "m3.before",
        "m4.before"
    ];
    for (name, bytes) in files {
        folder.write(&format!("taken/{name}"), bytes);
    }
    folder
}

fn a_capture_of_the_first_version_replays() -> Outcome {
    let folder = sample();
    // As an editor on Windows saves it, and with a type for the output that a struct leads to.
    let edited = job(&folder).replace("name = \"m1\"", "name = \"m1\", type = \"f32\"");
    folder.write(
        "taken/job.toml",
        format!("\u{feff}{}", edited.replace('\n', "\r\n")),
    );
    let ran = folder.json(&format!("{RUN} --print m1"));
    assert_eq!(items(&ran["checks"]).len(), 5);
    assert_eq!(
        items(&ran["arrays"][0]["values"])[..3],
        [100.0 * 2.0, 265.0 * 3.0, 3.0 * 4.0]
    );
    // The struct now has no elements, and a null pointer.
    let line = format!("{RUN} -a @m0 -a bytes:{}", "00".repeat(16));
    folder.fails(&line, 1, &["`m1` is wrong: 64 of 64 values"]);
    folder.fails(
        &format!("{RUN} -a @m0 -a bytes:0"),
        2,
        &["two hexadecimal digits"],
    );
    Ok(())
}

fn a_damaged_or_newer_capture_is_refused() -> Outcome {
    for name in ["code.ptx", "m1.after", "m4.before", "v0.before"] {
        let (folder, file) = (sample(), format!("taken/{name}"));
        let mut bytes = fs::read(folder.path(&file))?;
        bytes[5] ^= 1;
        folder.write(&file, bytes);
        folder.fails(RUN, 2, &["the capture is damaged", name]);
        fs::remove_file(folder.path(&file))?;
        folder.fails(RUN, 2, &["the capture is damaged", name, "cannot be read"]);
    }
    for (from, to, words) in [
        (
            "[capture]\nversion = 1",
            "later = 1\n[capture]\nversion = 2",
            "captures of version 1; update it",
        ),
        ("\"m0.before\"", "\"../saxpy.cu\"", "lie in its folder"),
        ("address = \"0x", "address = \"0xz", "is no address"),
    ] {
        let folder = sample();
        folder.write("taken/job.toml", job(&folder).replace(from, to));
        folder.fails(RUN, 2, &[words]);
    }
    Ok(())
}

fn a_job_that_is_cut_short_is_never_a_capture() -> Outcome {
    let folder = sample();
    let whole = job(&folder);
    let ends = whole.trim_end().match_indices('\n').map(|(at, _)| at + 1);
    for end in ends {
        folder.write("taken/job.toml", &whole[..end]);
        folder.fails(RUN, 2, &["error: "]);
    }
    Ok(())
}
