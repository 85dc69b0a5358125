//! Named ranges of time, as the profiler and the graphs share them.
//!
//! A range that opens while a graph is being recorded becomes a part of that graph: each step keeps
//! the [`Names`] of the ranges around it. A replay that a profiler listens to opens them again, in
//! a [`Walk`] through the steps.

use std::cell::RefCell;
use std::ffi::CString;
use std::sync::{Arc, Mutex, Weak};

use kiln_record::recording::{self, lock};
pub(crate) use kiln_record::replays::Key;
use kiln_record::{Kind, Message, replays};

/// Ranges, from the outermost. Two ranges of one name differ in their addresses.
pub(crate) type Names = Box<[Arc<str>]>;

/// A range's name, which is gone once the range has ended.
type WhileOpen = Weak<Arc<str>>;

thread_local! {
    /// The [`Watcher`]s that this thread made.
    static WATCHERS: RefCell<Vec<Weak<Mutex<Vec<WhileOpen>>>>> = const { RefCell::new(Vec::new()) };
}

/// Whether this process's profiler is recording, or an NVTX tool is attached.
pub(crate) fn has_listener() -> bool {
    recording::is_recording() || kiln_sys::nvtx::api().is_some()
}

/// A range, which the listeners are told of when it is dropped.
#[derive(Debug)]
pub(crate) struct OpenRange {
    started: Option<(Arc<str>, u64)>,
    nvtx: Option<u64>,
}

impl OpenRange {
    pub fn new(name: &str) -> Self {
        let nvtx = kiln_sys::nvtx::api().map(|tool| {
            let name = CString::new(name.replace('\0', " ")).unwrap_or_default();
            tool.nvtxRangeStartA(&name)
        });
        let started = recording::is_recording().then(|| (name.into(), recording::now()));
        Self { started, nvtx }
    }
}

impl Drop for OpenRange {
    fn drop(&mut self) {
        if let Some((name, start)) = self.started.take() {
            let range = recording::host_span(Kind::Range, name, start);
            recording::emit(Message::Activity(range));
        }
        if let Some((id, tool)) = self.nvtx.zip(kiln_sys::nvtx::api()) {
            // SAFETY: the id is this range's own, and it ends only here.
            unsafe { tool.nvtxRangeEnd(id) };
        }
    }
}

/// Knows the ranges that its thread has opened since it was made.
pub(crate) struct Watcher(Arc<Mutex<Vec<WhileOpen>>>);

impl Watcher {
    pub fn new() -> Self {
        let opened = Arc::default();
        let _ = WATCHERS.try_with(|watchers| {
            let mut watchers = watchers.borrow_mut();
            watchers.retain(|watcher| watcher.strong_count() > 0);
            watchers.push(Arc::downgrade(&opened));
        });
        Self(opened)
    }

    /// Tells this thread's watchers of a range, which is open until the result is dropped.
    pub fn tell_all(name: &str) -> Option<Arc<Arc<str>>> {
        let mut range = None;
        let _ = WATCHERS.try_with(|watchers| {
            for opened in watchers.borrow().iter().filter_map(Weak::upgrade) {
                let range = range.get_or_insert_with(|| Arc::new(name.into()));
                lock(&opened).push(Arc::downgrade(range));
            }
        });
        range
    }

    /// The ranges that are still open, and then `inner`.
    pub fn around(&self, inner: &[Arc<str>]) -> Names {
        let mut opened = lock(&self.0);
        opened.retain(|range| range.strong_count() > 0);
        let names = opened.iter().filter_map(Weak::upgrade);
        let names = names.map(|name| Arc::clone(&*name));
        names.chain(inner.iter().cloned()).collect()
    }
}

/// Opens and closes the ranges of a graph's steps, one step after the other.
#[derive(Default)]
pub(crate) struct Walk {
    open: Vec<(Arc<str>, OpenRange)>,
    /// An instant at which just the ranges that are now open were so.
    instant: u64,
}

impl Walk {
    /// Leaves just these ranges open, and returns an instant within them.
    pub fn enter(&mut self, names: &[Arc<str>]) -> u64 {
        let pairs = self.open.iter().zip(names);
        let kept = pairs
            .take_while(|(open, name)| Arc::ptr_eq(&open.0, name))
            .count();
        if self.instant != 0 && kept == self.open.len() && kept == names.len() {
            return self.instant;
        }
        // On a coarse clock, a range could otherwise end at the very instant that it has to hold.
        while recording::now() == self.instant {}
        while self.open.len() > kept {
            self.open.pop();
        }
        let opened = names[kept..]
            .iter()
            .map(|name| (name.clone(), OpenRange::new(name)));
        self.open.extend(opened);
        self.instant = recording::now();
        self.instant
    }
}

impl Drop for Walk {
    fn drop(&mut self) {
        self.enter(&[]);
    }
}

/// Walks through the steps of the CUDA graph that this thread launches next, and tells the profiler
/// when it passed each. `kiln_record::replays` says why.
pub(crate) fn announce<'a>(steps: impl Iterator<Item = (Key, &'a [Arc<str>])>) {
    let mut walk = Walk::default();
    let passed = Vec::from_iter(steps.map(|(key, names)| (key, walk.enter(names))));
    drop(walk);
    let text = replays::announcement(&passed);
    replays::announce(&text);
    if let Some(tool) = kiln_sys::nvtx::api() {
        tool.nvtxMarkA(&CString::new(text).unwrap_or_default());
    }
}
