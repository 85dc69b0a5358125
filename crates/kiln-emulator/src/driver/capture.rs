//! Stream capture, and the calls that each of its modes forbids.

use std::cell::Cell;
use std::ptr::{null, null_mut};

use kiln_sys::cuda::{CUstreamCaptureMode as Mode, CUstreamCaptureStatus as Status, *};

use super::error::Failure;
use super::graph::{Graph, Step};
use super::program::{In, Out, keep_handles};
use super::{Driver, Result, lock, thread_number};

thread_local! {
    static MODE: Cell<Mode> = const { Cell::new(Mode::CU_STREAM_CAPTURE_MODE_GLOBAL) };
}

pub struct Capture {
    origin: CUstream,
    thread: usize,
    mode: Mode,
    /// Whether the program gave the graph.
    is_borrowed: bool,
    /// The first call that broke it.
    broken_by: Option<Failure>,
}

/// A place in a capture: its graph, and the nodes that the next one follows.
#[derive(Clone)]
pub struct Member {
    pub graph: CUgraph,
    last: Vec<CUgraphNode>,
}

fn invalidated(cause: &Failure) -> Failure {
    failure!(
        CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
        "the capture was broken: {}",
        cause.message
    )
}

impl Driver {
    pub(super) fn capture(&mut self, stream: CUstream, step: Step<CUgraph>) -> Result {
        let Member { graph, last } = self.member(stream)?.clone();
        if let Some(cause) = self
            .captures
            .get(&graph)
            .and_then(|capture| capture.broken_by.as_ref())
        {
            return Err(invalidated(cause));
        }
        self.member(stream)?.last = vec![self.add_node(graph, &last, step)?];
        Ok(())
    }

    fn member(&mut self, stream: CUstream) -> Result<&mut Member> {
        let member = self.stream(stream)?.capture.as_mut();
        member.ok_or_else(|| failure!(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing"))
    }

    /// Makes a stream wait for an event that was recorded in a capture.
    pub(super) fn join_capture(&mut self, stream: CUstream, event: Member) -> Result {
        if !self.captures.contains_key(&event.graph) {
            fail!(
                CUDA_ERROR_INVALID_VALUE,
                "the event was last recorded in a capture that has ended"
            );
        }
        if self.is_legacy(stream)? {
            let failure = failure!(
                CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                "the default stream cannot join a capture"
            );
            return self.break_capture(event.graph, failure);
        }
        let own = self
            .stream(stream)?
            .capture
            .get_or_insert_with(|| event.clone());
        if own.graph != event.graph {
            let graph = own.graph;
            return self.break_capture(
                graph,
                failure!(
                    CUDA_ERROR_STREAM_CAPTURE_MERGE,
                    "two captures cannot be joined"
                ),
            );
        }
        own.last.extend(event.last);
        own.last.sort();
        own.last.dedup();
        Ok(())
    }

    pub(super) fn break_capture<T>(&mut self, graph: CUgraph, failure: Failure) -> Result<T> {
        if let Some(capture) = self.captures.get_mut(&graph) {
            capture.broken_by.get_or_insert(failure.clone());
        }
        Err(failure)
    }

    /// Refuses a call that makes no sense for a stream that is capturing.
    pub(super) fn forbid_on_capturing(&mut self, stream: CUstream, doing: &str) -> Result {
        match self.stream(stream)?.capture {
            Some(Member { graph, .. }) => self.break_capture(
                graph,
                failure!(
                    CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                    "{doing} a stream that is capturing is not allowed"
                ),
            ),
            None => Ok(()),
        }
    }

    /// Refuses what CUDA calls a potentially unsafe call, if this thread's mode and an open capture's forbid it.
    pub(super) fn forbid_in_capture(&mut self, doing: &str) -> Result {
        let mut outcome = Ok(());
        for capture in self.captures.values_mut() {
            let modes = [MODE.get(), capture.mode];
            let is_forbidden = match capture.thread == thread_number() {
                true => !modes.contains(&Mode::CU_STREAM_CAPTURE_MODE_RELAXED),
                false => modes == [Mode::CU_STREAM_CAPTURE_MODE_GLOBAL; 2],
            };
            if is_forbidden {
                let failure = failure!(
                    CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                    "{doing} is not allowed during a capture"
                );
                capture.broken_by.get_or_insert(failure.clone());
                outcome = Err(failure);
            }
        }
        outcome
    }

    /// Takes all streams out of a capture. Its graph is destroyed unless it `is_kept`.
    fn close_capture(&mut self, graph: CUgraph, is_kept: bool) {
        for stream in self.streams.live.values_mut() {
            stream.capture.take_if(|member| member.graph == graph);
        }
        if self
            .captures
            .remove(&graph)
            .is_some_and(|capture| !is_kept && !capture.is_borrowed)
        {
            let _ = self.destroy_graph(graph);
        }
    }

    pub(super) fn abandon_capture_of(&mut self, stream: CUstream) {
        if let Some((&graph, _)) = self
            .captures
            .iter()
            .find(|(_, capture)| capture.origin == stream)
        {
            self.close_capture(graph, false);
        }
    }

    pub(super) fn abandon_captures(&mut self, context: CUcontext) {
        for origin in Vec::from_iter(self.captures.values().map(|capture| capture.origin)) {
            if self
                .streams
                .get(origin)
                .is_ok_and(|stream| stream.context == context)
            {
                self.abandon_capture_of(origin);
            }
        }
    }

    fn begin_capture(&mut self, stream: CUstream, mode: Mode, into: Option<Member>) -> Result {
        if self.is_legacy(stream)? {
            fail!(
                CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                "the default stream cannot capture"
            );
        }
        if self.member(stream).is_ok()
            || into
                .as_ref()
                .is_some_and(|into| self.captures.contains_key(&into.graph))
        {
            fail!(
                CUDA_ERROR_ILLEGAL_STATE,
                "the stream or the graph is in a capture already"
            );
        }
        let (origin, is_borrowed) = (self.resolve(stream)?, into.is_some());
        let member = into.unwrap_or_else(|| Member {
            graph: self.graphs.add(Graph::default()),
            last: Vec::new(),
        });
        self.captures.insert(
            member.graph,
            Capture {
                origin,
                thread: thread_number(),
                mode,
                is_borrowed,
                broken_by: None,
            },
        );
        self.stream(stream)?.capture = Some(member);
        Ok(())
    }

    /// Whether every other stream in a capture has been joined to `origin` again.
    fn is_joined(&self, origin: &Member) -> bool {
        let (mut reached, mut next) = (std::collections::BTreeSet::new(), origin.last.clone());
        while let Some(node) = next.pop() {
            if reached.insert(node) {
                next.extend(self.nodes.get(node).iter().flat_map(|node| &node.after));
            }
        }
        let members = self
            .streams
            .live
            .values()
            .filter_map(|stream| stream.capture.as_ref());
        members
            .filter(|member| member.graph == origin.graph)
            .flat_map(|member| &member.last)
            .all(|node| reached.contains(node))
    }
}

pub fn cuThreadExchangeStreamCaptureMode(mode: Out<Mode>) -> Result {
    mode.set(MODE.replace(mode.input().get()?))
}

pub fn cuStreamBeginCapture_v2(stream: CUstream, mode: Mode) -> Result {
    lock()?.begin_capture(stream, mode, None)
}

pub fn cuStreamBeginCaptureToGraph(
    stream: CUstream,
    graph: CUgraph,
    after: In<CUgraphNode>,
    _edges: In<CUgraphEdgeData>,
    count: usize,
    mode: Mode,
) -> Result {
    let mut driver = lock()?;
    driver.graphs.get(graph)?;
    driver.begin_capture(
        stream,
        mode,
        Some(Member {
            graph,
            last: after.list(count)?,
        }),
    )
}

pub fn cuStreamEndCapture(stream: CUstream, graph: Out<CUgraph>) -> Result {
    let mut driver = lock()?;
    graph.set_if_wanted(null_mut())?;
    let (stream, member) = (driver.resolve(stream)?, driver.member(stream)?.clone());
    let Some(capture) = driver
        .captures
        .get(&member.graph)
        .filter(|capture| capture.origin == stream)
    else {
        let failure = failure!(
            CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
            "the capture began on another stream"
        );
        return driver.break_capture(member.graph, failure);
    };
    let failure = if capture.thread != thread_number()
        && capture.mode != Mode::CU_STREAM_CAPTURE_MODE_RELAXED
    {
        Some(failure!(
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
            "the capture began on another thread"
        ))
    } else if capture.broken_by.is_none() && !driver.is_joined(&member) {
        Some(failure!(
            CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
            "a stream in the capture was not joined to the first again"
        ))
    } else {
        capture.broken_by.as_ref().map(invalidated)
    };
    driver.close_capture(member.graph, failure.is_none());
    failure.map_or_else(|| graph.set_if_wanted(member.graph), Err)
}

pub fn cuStreamIsCapturing(stream: CUstream, status: Out<Status>) -> Result {
    cuStreamGetCaptureInfo(stream, status, Out(null_mut()))
}

pub fn cuStreamGetCaptureInfo(stream: CUstream, status: Out<Status>, id: Out<u64>) -> Result {
    cuStreamGetCaptureInfo_v2(
        stream,
        status,
        id,
        Out(null_mut()),
        Out(null_mut()),
        Out(null_mut()),
    )
}

pub fn cuStreamGetCaptureInfo_v2(
    stream: CUstream,
    status: Out<Status>,
    id: Out<u64>,
    graph: Out<CUgraph>,
    last: Out<*const CUgraphNode>,
    count: Out<usize>,
) -> Result {
    let mut driver = lock()?;
    let Some(member) = driver.stream(stream)?.capture.clone() else {
        return status.set(Status::CU_STREAM_CAPTURE_STATUS_NONE);
    };
    if driver
        .captures
        .get(&member.graph)
        .is_some_and(|capture| capture.broken_by.is_some())
    {
        return status.set(Status::CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    }
    if !last.0.is_null() {
        last.set(keep_handles(&member.last))?;
    }
    id.set_if_wanted(member.graph.addr() as u64)?;
    graph.set_if_wanted(member.graph)?;
    count.set_if_wanted(member.last.len())?;
    status.set(Status::CU_STREAM_CAPTURE_STATUS_ACTIVE)
}

pub fn cuStreamGetCaptureInfo_v3(
    stream: CUstream,
    status: Out<Status>,
    id: Out<u64>,
    graph: Out<CUgraph>,
    last: Out<*const CUgraphNode>,
    edges: Out<*const CUgraphEdgeData>,
    count: Out<usize>,
) -> Result {
    edges.set_if_wanted(null())?;
    cuStreamGetCaptureInfo_v2(stream, status, id, graph, last, count)
}

pub fn cuStreamUpdateCaptureDependencies(
    stream: CUstream,
    nodes: Out<CUgraphNode>,
    count: usize,
    replaces: u32,
) -> Result {
    let mut driver = lock()?;
    let (nodes, last) = (nodes.input().list(count)?, &mut driver.member(stream)?.last);
    last.retain(|node| replaces == 0 && !nodes.contains(node));
    last.extend(nodes);
    Ok(())
}

pub fn cuStreamUpdateCaptureDependencies_v2(
    stream: CUstream,
    nodes: Out<CUgraphNode>,
    _edges: In<CUgraphEdgeData>,
    count: usize,
    replaces: u32,
) -> Result {
    cuStreamUpdateCaptureDependencies(stream, nodes, count, replaces)
}
