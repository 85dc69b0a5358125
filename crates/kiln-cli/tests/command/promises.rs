//! The flags and JSON fields that scripts may rely on. The two lists may only grow.

use std::collections::BTreeSet;

use kiln::Device;
use kiln_testkit::Outcome;
use serde_json::Value;

use crate::support::Folder;

kiln_testkit::tests! {
    host: every_promised_flag_is_there, reports_have_their_promised_fields;
    nvrtc: a_cuda_build_has_its_promised_fields;
    every_device: device_commands_have_their_promised_fields,
}

/// Each line is a title and a colon, and then the names that belong to it.
fn promised(list: &str) -> impl Iterator<Item = (&str, impl Iterator<Item = &str>)> {
    let lines = list.lines().filter_map(|line| line.split_once(':'));
    lines.map(|(title, names)| (title, names.split_whitespace()))
}

fn every_promised_flag_is_there() -> Outcome {
    let folder = Folder::new();
    for (command, flags) in promised(include_str!("promised-flags.txt")) {
        let help = folder.succeeds(&format!("help {command}")).out;
        let listed = help.lines().filter(|line| line.trim().starts_with('-'));
        let known =
            BTreeSet::from_iter(listed.flat_map(|line| line.trim().split([' ', ',']).take(3)));
        for flag in flags {
            assert!(known.contains(flag), "`kiln {command}` has lost {flag}");
        }
    }
    Ok(())
}

/// The path of each value, with a list's items all under the list's own.
fn paths(value: &Value, path: &str) -> BTreeSet<String> {
    let inner = |(key, value)| paths(value, format!("{path}.{key}").trim_start_matches('.'));
    let mut found = match value {
        Value::Object(fields) => fields.iter().flat_map(inner).collect(),
        Value::Array(items) => items.iter().flat_map(|item| paths(item, path)).collect(),
        _ => BTreeSet::new(),
    };
    found.insert(path.into());
    found
}

#[track_caller]
fn expect_fields(folder: &Folder, title: &str, line: &str) {
    let found = paths(&folder.json(line), "");
    let lines = promised(include_str!("promised-fields.txt")).filter(|(known, _)| *known == title);
    let wanted = Vec::from_iter(lines.flat_map(|(_, fields)| fields));
    let lost = Vec::from_iter(wanted.iter().filter(|&&field| !found.contains(field)));
    assert!(
        !wanted.is_empty() && lost.is_empty(),
        "`kiln {line}` has lost {lost:?}"
    );
}

fn reports_have_their_promised_fields() -> Outcome {
    let folder = Folder::new();
    folder.write(
        "log",
        include_str!("../../../kiln-report/tests/samples/v1.json"),
    );
    expect_fields(&folder, "report", "report log");
    expect_fields(&folder, "comparison", "report log --baseline log");
    expect_fields(&folder, "cache", "cache prune");
    Ok(())
}

fn a_cuda_build_has_its_promised_fields() -> Outcome {
    let folder = Folder::new();
    folder.write(
        "warns.cu",
        "__global__ void k(const float* x) { int unused; }",
    );
    expect_fields(&folder, "build for cuda", "build warns.cu --arch sm_90");
    Ok(())
}

fn device_commands_have_their_promised_fields(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    let job = "faults.* --global 64 -a fill:64:1 --expect y=fill:64:2";
    for (title, line) in [
        ("devices", "devices".into()),
        ("doctor", "doctor".into()),
        ("build", "build saxpy.*".into()),
        ("run", format!("run {job} -D FAULT=0 --print y")),
        ("bench", format!("bench {job} -D FAULT=0 --max-time 0.01")),
        (
            "tune",
            format!("tune {job} --set FAULT=0,4 --set B=8,16 --block B -o out.json"),
        ),
        ("merge", "merge out.json".into()),
    ] {
        expect_fields(&folder, title, &line);
    }
    Ok(())
}
