//! `kiln capture`, and the commands that take its folder.

mod cuda;
mod format;
pub mod guest;
mod opencl;
mod torch;

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{Folder, Said, finish};

pub fn tests() -> Vec<kiln_testkit::Test> {
    let files = [
        format::tests(),
        opencl::tests(),
        cuda::tests(),
        guest::tests(),
        torch::tests(),
    ];
    files.into_iter().flatten().collect()
}

/// The command that captures from `program` into `taken`, which is removed first.
fn capture(folder: &Folder, flags: &str, program: &str) -> Command {
    let _ = fs::remove_dir_all(folder.path("taken"));
    folder.command(&format!("capture --json -o taken {flags} -- {program}"))
}

/// The JSON at the end of a capture's messages.
#[track_caller]
fn summary(said: &Said) -> Value {
    let start = said.err.rfind("{\n").expect(&said.err);
    serde_json::from_str(&said.err[start..]).expect(&said.err)
}

/// Runs a capture that must replay bit for bit.
#[track_caller]
fn identical(command: &mut Command) -> (Said, Value) {
    let said = finish(command, 0);
    let summary = summary(&said);
    assert_eq!(summary["verdict"], "identical", "{}", said.err);
    (said, summary)
}

fn job(folder: &Folder) -> String {
    fs::read_to_string(folder.path("taken/job.toml")).unwrap()
}

/// The names that a failed or finished capture must not leave behind.
fn hidden_files(folder: &Folder) -> Vec<String> {
    let mut files = folder.files();
    files.retain(|name| name.starts_with('.'));
    files
}
