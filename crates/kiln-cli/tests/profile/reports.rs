//! `kiln report`.

use std::fs;

use kiln_testkit::Outcome;

use crate::support::{exits, kiln};

kiln_testkit::tests! {
    host:
        a_comparison_fails_only_past_the_limit,
        a_bad_log_leaves_no_page,
}

fn a_comparison_fails_only_past_the_limit() -> Outcome {
    let folder = tempfile::tempdir()?;
    for (log, row) in [
        ("old", "saxpy,100"),
        ("new", "saxpy,108"),
        ("other", "blur,1"),
    ] {
        fs::write(folder.path().join(log), format!("method,gputime\n{row}\n"))?;
    }
    let compare = |log, limit| {
        kiln(
            folder.path(),
            &["report", log, "--baseline", "old", "--max-slowdown", limit],
        )
    };
    assert!(
        exits(0, &mut compare("new", "10%"))
            .0
            .contains("+8.0%  saxpy")
    );
    assert!(
        exits(1, &mut compare("new", "5"))
            .1
            .contains("more than 5% slower")
    );
    assert!(
        exits(2, &mut compare("other", "5"))
            .1
            .contains("no kernel or copy in common")
    );
    Ok(())
}

fn a_bad_log_leaves_no_page() -> Outcome {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("log"), "method,gputime\nsaxpy,soon\n")?;
    let draw = |page| kiln(folder.path(), &["report", "log", "--html", page]);
    assert!(
        exits(2, &mut draw("page.html"))
            .1
            .contains("cannot read log: line 2")
    );
    assert!(
        exits(2, &mut draw("./log"))
            .1
            .contains("would replace the log")
    );
    assert_eq!(fs::read_dir(folder.path())?.count(), 1);
    Ok(())
}
