//! Drives Chromium as a user would, through its DevTools protocol on a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub type Point = [f64; 2];

/// One tab. A request that the browser refuses, and an exception in the page, panic.
pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    last_id: u64,
}

impl Browser {
    /// The browser keeps its own files in `folder`.
    pub fn start(chromium: &Path, folder: &Path) -> std::io::Result<Self> {
        let mut command = Command::new("sh");
        // Chromium takes requests on descriptor 3, and replies on 4.
        command.args([
            "-c",
            r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#,
            "sh",
        ]);
        command.arg(chromium).args([
            "--headless",
            "--remote-debugging-pipe",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
            "--disable-background-networking",
            "--disable-component-update",
        ]);
        // SAFETY: this only reads the user's id.
        command.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
        command.arg(format!("--user-data-dir={}/browser", folder.display()));
        command.arg("about:blank");
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut browser = Self {
            replies: BufReader::new(process.stdout.take().expect("it is piped")),
            process,
            session: None,
            last_id: 0,
        };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": tab["targetId"], "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        browser.call("Runtime.enable", json!({}));
        browser.resize(1200);
        Ok(browser)
    }

    fn send(&mut self, method: &str, params: Value) -> std::io::Result<()> {
        self.last_id += 1;
        let mut request = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        let requests = self.process.stdin.as_mut().expect("it is piped");
        requests.write_all(format!("{request}\0").as_bytes())
    }

    fn try_call(&mut self, method: &str, params: Value) -> Result<Value, Value> {
        self.send(method, params).expect("the browser has ended");
        loop {
            let mut bytes = Vec::new();
            self.replies
                .read_until(0, &mut bytes)
                .expect("the pipe is broken");
            assert_eq!(bytes.pop(), Some(0), "the browser has ended");
            let mut reply: Value = serde_json::from_slice(&bytes).expect("the reply is not JSON");
            assert_ne!(reply["method"], "Runtime.exceptionThrown", "{reply}");
            if reply["id"] == self.last_id {
                return reply.get_mut("result").map(Value::take).ok_or(reply);
            }
        }
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let reply = self.try_call(method, params);
        reply.unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    fn try_get(&mut self, script: &str) -> Result<Value, Value> {
        let request = json!({ "expression": script, "returnByValue": true, "awaitPromise": true });
        let mut reply = self.try_call("Runtime.evaluate", request)?;
        match reply.get("exceptionDetails") {
            Some(_) => Err(reply),
            None => Ok(reply["result"]["value"].take()),
        }
    }

    /// The value of a script, once the page has drawn what is due.
    pub fn get(&mut self, script: &str) -> Value {
        let drawn =
            "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))";
        let value = self.try_get(&format!("{drawn}.then(() => {script})"));
        value.unwrap_or_else(|error| panic!("{script}: {error}"))
    }

    /// Waits until a script gives this value.
    #[track_caller]
    pub fn expect(&mut self, script: &str, wanted: impl Into<Value>) {
        let (wanted, start) = (wanted.into(), Instant::now());
        loop {
            let found = self.try_get(script);
            if found.as_ref() == Ok(&wanted) {
                return;
            }
            let has_time = start.elapsed() < Duration::from_secs(60);
            assert!(has_time, "{script} is {found:?}, and not {wanted}");
            std::thread::sleep(Duration::from_millis(30));
        }
    }

    /// Waits until an element shows this text, which is empty if it is hidden.
    #[track_caller]
    pub fn shows(&mut self, selector: &str, text: &str) {
        let element = format!("document.querySelector({selector:?})");
        self.expect(
            &format!("{element}.hidden ? '' : {element}.textContent"),
            text,
        );
    }

    pub fn go(&mut self, address: &str) {
        self.call("Page.navigate", json!({ "url": address }));
    }

    pub fn reload(&mut self) {
        self.get("window.isOld = true");
        self.call("Page.reload", json!({}));
        self.expect("!window.isOld && document.readyState", "complete");
    }

    pub fn resize(&mut self, width: u32) {
        let metrics =
            json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    pub fn press(&mut self, key: &str) {
        let (text, code) = match key {
            "Enter" => ("\r", 13),
            "Tab" => ("", 9),
            _ if key.len() == 1 => (key, 0),
            _ => ("", 0),
        };
        for (kind, text) in [("keyDown", text), ("keyUp", "")] {
            let event =
                json!({ "type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code });
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    /// `more` has the event's further fields.
    pub fn mouse(&mut self, kind: &str, [x, y]: Point, mut more: Value) {
        (more["type"], more["x"], more["y"]) = (kind.into(), x.into(), y.into());
        self.call("Input.dispatchMouseEvent", more);
    }

    pub fn click(&mut self, at: Point, times: u32) {
        for count in 1..=times {
            for kind in ["mousePressed", "mouseReleased"] {
                self.mouse(kind, at, json!({ "button": "left", "clickCount": count }));
            }
        }
    }

    /// Puts fingers down at the first places, moves them through the others, and lifts them.
    pub fn touch(&mut self, path: &[&[Point]]) {
        for (step, fingers) in path.iter().chain([&&[][..]]).enumerate() {
            let kind = match step {
                0 => "touchStart",
                _ if fingers.is_empty() => "touchEnd",
                _ => "touchMove",
            };
            if fingers.is_empty() && path.len() > 1 {
                // Fingers that lift while moving start a fling, which the next tap would only stop.
                std::thread::sleep(Duration::from_millis(200));
            }
            let points = fingers.iter().enumerate();
            let points =
                Vec::from_iter(points.map(|(id, [x, y])| json!({ "id": id, "x": x, "y": y })));
            self.call(
                "Input.dispatchTouchEvent",
                json!({ "type": kind, "touchPoints": points }),
            );
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.session = None;
        if self.send("Browser.close", json!({})).is_err() {
            let _ = self.process.kill();
        }
        // The browser may be waiting to write a reply, and the pipe ends when the browser has.
        let _ = std::io::copy(&mut self.replies, &mut std::io::sink());
        let _ = self.process.wait();
    }
}
