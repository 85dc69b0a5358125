//! The page of `kiln report --html`, used in a browser.

use std::fmt::Write;
use std::fs;

use kiln_testkit::{Outcome, skip};
use serde_json::json;

use crate::browser::{Browser, Point};
use crate::support::{exits, kiln, on_path};

kiln_testkit::tests! {
    host:
        a_million_records_are_drawn,
        the_address_and_the_view_follow_each_other,
        a_filter_keeps_the_ranges_and_a_row_picks_only_itself,
        the_tooltip_tells_what_is_under_the_mouse,
        the_keyboard_selects_records_and_rows,
        a_narrow_touch_screen_shows_names_and_selects,
}

const STREAM: u32 = 0;
const RANGES: u32 = 1;
const WHOLE_RUN: &str = "7 records in 1 ms";
const FIRST_ADD: &str = "100 µs at 100 µs\ncuda:0 stream 7, grid 4\nadd";
const ADD_BIAS: &str = "50 µs at 250 µs, after a gap of 50 µs\ncuda:0 stream 7, grid 4\nadd_bias";

/// A millisecond of work in a range, in the form in which the first release wrote it.
fn trace() -> String {
    let thread = |tid, name| json!({ "ph": "M", "name": "thread_name", "pid": 1, "tid": tid, "args": { "name": name } });
    let span = |category, name: &str, tid, [ts, dur]: [u32; 2], args| json!({ "ph": "X", "cat": category, "name": name, "pid": 1, "tid": tid, "ts": ts, "dur": dur, "args": args });
    let kernel = |name, times, blocks| {
        span(
            "kernel",
            name,
            1,
            times,
            json!({ "stream": 7, "grid": [blocks, 1, 1] }),
        )
    };
    json!([
        { "ph": "M", "name": "kiln_version", "args": { "kiln": [1, "0"] } },
        thread(2, "thread ff calls"),
        thread(3, "thread ff ranges"),
        span("user_annotation", "step", 3, [0, 1000], json!({})),
        span("cuda_driver", "cuGraphLaunch", 2, [10, 20], json!({})),
        kernel("add", [100, 100], 4),
        kernel("add_bias", [250, 50], 4),
        kernel("add", [600, 100], 4),
        kernel("add", [700, 20], 8),
        kernel(&"long".repeat(500), [800, 40], 1),
    ])
    .to_string()
}

/// Draws `log`, and gives `test` a browser that has the page open, and the page's address.
fn on_page(log: &str, test: impl FnOnce(&mut Browser, &str)) -> Outcome {
    let Some(chromium) = on_path("chromium") else {
        return skip("chromium", "it is not installed");
    };
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("log"), log)?;
    exits(
        0,
        &mut kiln(folder.path(), &["report", "log", "--html", "page.html"]),
    );
    let address = format!("file://{}/page.html", folder.path().display());
    let mut browser = Browser::start(&chromium, folder.path())?;
    browser.go(&address);
    browser.expect(
        "document.readyState === 'complete' && document.title",
        "log",
    );
    test(&mut browser, &address);
    Ok(())
}

fn point(browser: &mut Browser, script: &str) -> Point {
    serde_json::from_value(browser.get(script)).expect("the place is not on the page")
}

/// Where the timeline now draws a time in a lane.
fn place(browser: &mut Browser, lane: u32, microseconds: u32) -> Point {
    let offsets = format!("box.left + xAt({microseconds}e3), box.top + AXIS + {lane}.5 * LANE");
    point(
        browser,
        &format!("((box) => [{offsets}])(canvas.getBoundingClientRect())"),
    )
}

/// The middle of the table's row that has this name.
fn row(browser: &mut Browser, name: &str) -> Point {
    let button = format!(
        "[...document.querySelectorAll('td button')].find((it) => it.textContent === {name:?})"
    );
    let middle = "(box) => [box.left + box.width / 2, box.top + box.height / 2]";
    point(
        browser,
        &format!("({middle})({button}.getBoundingClientRect())"),
    )
}

fn a_million_records_are_drawn() -> Outcome {
    let mut log = String::from("gpustarttimestamp,method,gputime,streamid\n");
    writeln!(log, "0,</script><img id=markup>,5,1")?;
    for index in 1..1_000_000u64 {
        writeln!(log, "{:x},k{},5,{}", index * 10_000, index % 7, index % 4)?;
    }
    on_page(&log, |browser, address| {
        browser.shows("#status", "1,000,000 records in 10 s");
        row(browser, "</script><img id=markup>");
        browser.go(&format!("{address}#5000000-5001000"));
        browser.shows("#status", "100 records in 1 ms");
    })
}

fn the_address_and_the_view_follow_each_other() -> Outcome {
    on_page(&trace(), |browser, address| {
        browser.shows("#status", WHOLE_RUN);
        browser.expect("location.hash", "");
        browser.press("+");
        browser.press("ArrowRight");
        browser.expect("location.hash", "#350-850");
        browser.reload();
        browser.shows("#status", "4 records in 500 µs");

        browser.go(&format!("{address}#0-400&filter=bias"));
        browser.shows("#status", "2 records in 400 µs");
        browser.expect("document.querySelector('input').value", "bias");
        browser.get("history.back()");
        browser.shows("#status", "4 records in 500 µs");
        for (nonsense, mended) in [
            ("#9-1.2.3&row=kernels.99", "#9-1000"),
            ("#%", "#0-1000"),
            ("#", ""),
        ] {
            browser.go(&format!("{address}#0-1"));
            browser.shows("#status", "1 record in 1 µs");
            browser.go(&format!("{address}{nonsense}"));
            browser.expect("to", 1_000_000);
            // The page rewrites its address a little later, which would cancel the next `go`.
            browser.expect("location.hash", mended);
        }

        let gap = row(browser, "add_bias → add");
        browser.click(gap, 1);
        browser.expect("location.hash", "#225-675");
    })
}

fn a_filter_keeps_the_ranges_and_a_row_picks_only_itself() -> Outcome {
    on_page(&trace(), |browser, _| {
        browser.press("Tab");
        ["a", "d", "d"]
            .into_iter()
            .for_each(|key| browser.press(key));
        browser.shows("#status", "5 records in 1 ms");
        let range = place(browser, RANGES, 500);
        browser.click(range, 1);
        browser.shows("#selected", "1 ms at 0 ns\nthread 255 ranges\nstep");
        let titles = ["cuda:0 stream 7", "thread 255 ranges", "thread 255 calls"];
        browser.expect("about.lanes", json!(titles));

        for (name, status) in [
            ("add", "4 records in 1 ms; only add"),
            ("add", WHOLE_RUN),
            ("step", "7 records in 1 ms; only step"),
            ("grid 4", "3 records in 1 ms; only grid 4 of add"),
        ] {
            let at = row(browser, name);
            browser.click(at, 1);
            browser.shows("#status", status);
        }
        browser.expect("location.hash", "#0-1000&row=kernels.0.0");
        browser.reload();
        browser.shows("[aria-pressed=true]", "grid 4");
    })
}

fn the_tooltip_tells_what_is_under_the_mouse() -> Outcome {
    on_page(&trace(), |browser, _| {
        let hover = |browser: &mut Browser, microseconds| {
            let at = place(browser, STREAM, microseconds);
            browser.mouse("mouseMoved", at, json!({}));
            at
        };
        hover(browser, 820);
        let cut = &"long".repeat(100)[..399];
        browser.shows(
            "#tip",
            &format!("40 µs at 800 µs, after a gap of 80 µs\ncuda:0 stream 7, grid 1\n{cut}…"),
        );
        hover(browser, 50);
        browser.shows("#tip", "");

        // The mouse stays where it is, and the view moves under it.
        let gap = "A gap of 300 µs at 300 µs\nafter add_bias\nbefore add";
        hover(browser, 150);
        browser.shows("#tip", FIRST_ADD);
        browser.press("+");
        browser.shows("#tip", gap);
        let at = hover(browser, 330);
        browser.mouse("mouseWheel", at, json!({ "deltaX": -120, "deltaY": 0 }));
        browser.shows("#tip", ADD_BIAS);

        let at = hover(browser, 400);
        browser.click(at, 2);
        browser.shows("#selected", gap);
        browser.expect("location.hash", "#225-675");

        let [start, end] = [500, 400].map(|time| place(browser, STREAM, time));
        for (kind, at) in [
            ("mousePressed", start),
            ("mouseMoved", end),
            ("mouseReleased", end),
        ] {
            browser.mouse(
                kind,
                at,
                json!({ "button": "left", "buttons": 1, "clickCount": 1 }),
            );
        }
        browser.expect("Math.round(from / 1e3)", 325);
        browser.mouse("mouseMoved", [5.0, 5.0], json!({}));
        browser.shows("#tip", "");
    })
}

fn the_keyboard_selects_records_and_rows() -> Outcome {
    on_page(&trace(), |browser, _| {
        let press =
            |browser: &mut Browser, keys: &str| keys.split(' ').for_each(|key| browser.press(key));
        press(browser, "Tab Tab Tab ArrowDown");
        browser.shows("#selected", FIRST_ADD);
        press(browser, "ArrowLeft ArrowRight Enter");
        browser.shows("#selected", ADD_BIAS);
        browser.expect("location.hash", "#237.5-312.5");
        // The view follows the selection.
        press(browser, "ArrowRight");
        browser.expect("location.hash", "#562.5-637.5");
        press(browser, "ArrowDown ArrowDown ArrowDown");
        browser.shows(
            "#selected",
            "20 µs at 10 µs\nthread 255 calls\ncuGraphLaunch",
        );
        press(browser, "Escape - - - -");
        browser.shows("#selected", "");

        press(browser, "Tab Enter");
        browser.shows("#status", "4 records in 1 ms; only add");
        press(browser, "Escape");
        browser.shows("#status", WHOLE_RUN);
    })
}

fn a_narrow_touch_screen_shows_names_and_selects() -> Outcome {
    on_page(&trace(), |browser, _| {
        browser.call(
            "Emulation.setTouchEmulationEnabled",
            json!({ "enabled": true, "maxTouchPoints": 2 }),
        );
        let narrowest =
            "Math.min(...[...document.querySelectorAll('td button')].map((it) => it.offsetWidth))";
        for (width, least) in [(400, 200), (800, 300)] {
            browser.resize(width);
            browser.expect("innerWidth", width);
            browser.expect(&format!("{narrowest} >= {least}"), true);
            browser.expect("document.documentElement.scrollWidth <= innerWidth", true);
        }

        let record = place(browser, STREAM, 275);
        browser.touch(&[&[record]]);
        browser.shows("#selected", ADD_BIAS);
        browser.shows("#tip", "");

        let [left, middle, right] = [200, 400, 600].map(|time| place(browser, STREAM, time));
        browser.touch(&[&[left, middle], &[left, right]]);
        browser.expect(
            "[from, to].map((time) => Math.round(time / 1e4))",
            json!([10, 60]),
        );
        browser.shows("#selected", ADD_BIAS);

        let name = row(browser, "add_bias");
        browser.touch(&[&[name]]);
        browser.shows("[aria-pressed=true]", "add_bias");
    })
}
