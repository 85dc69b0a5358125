//! Streams and callbacks.

use std::cell::Cell;
use std::sync::Arc;

use kiln_sys::cuda::*;

use super::capture::Member;
use super::graph::Step;
use super::program::{Callback, Out, Untyped, address};
use super::schedule::{Action, Point, wait_for};
use super::{Driver, Locked, Result, lock, thread_number};

thread_local! {
    /// Whether the function being called is a `_ptsz` or `_ptds` one, whose null stream is the thread's own.
    pub static NULL_IS_PER_THREAD: Cell<bool> = const { Cell::new(false) };
}

pub struct Stream {
    pub context: CUcontext,
    pub capture: Option<Member>,
    /// The end of all its work.
    pub last: Point,
    place: Arc<str>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The default stream, which takes turns with all blocking ones.
    Legacy,
    Blocking,
    NonBlocking,
}

impl Driver {
    fn add_stream(&mut self, kind: Kind) -> Result<CUstream> {
        let context = self.current()?;
        let made = &mut self.contexts.get_mut(context)?.streams_made;
        *made += usize::from(kind != Kind::Legacy);
        let place = match kind {
            Kind::Legacy => "on the default stream".into(),
            _ => format!("on stream {made}").into(),
        };
        Ok(self.streams.add(Stream {
            context,
            capture: None,
            last: self.schedule.now(),
            place,
            kind,
        }))
    }

    /// The stream that a handle stands for, if its context is healthy.
    pub(super) fn resolve(&mut self, stream: CUstream) -> Result<CUstream> {
        let (key, kind) = match stream.addr() {
            0 if NULL_IS_PER_THREAD.get() => (thread_number(), Kind::Blocking),
            0 | 1 => (0, Kind::Legacy),
            2 => (thread_number(), Kind::Blocking),
            _ => {
                return self
                    .health(self.streams.get(stream)?.context)
                    .map(|()| stream);
            }
        };
        let context = self.current()?;
        if let Some(&stream) = self.contexts.get(context)?.default_streams.get(&key) {
            return Ok(stream);
        }
        let stream = self.add_stream(kind)?;
        self.contexts
            .get_mut(context)?
            .default_streams
            .insert(key, stream);
        Ok(stream)
    }

    pub(super) fn stream(&mut self, stream: CUstream) -> Result<&mut Stream> {
        let stream = self.resolve(stream)?;
        self.streams.get_mut(stream)
    }

    /// Puts a step on a stream, or into the graph that the stream is capturing.
    pub(super) fn enqueue(&mut self, stream: CUstream, step: Step<CUgraph>) -> Result {
        match step {
            _ if self.stream(stream)?.capture.is_some() => self.capture(stream, step),
            Step::Work(action) => self.append(stream, action, None).map(drop),
            _ => fail!(CUDA_ERROR_NOT_SUPPORTED, "only a graph can hold this work"),
        }
    }

    /// Adds a task to a stream that is not capturing, which waits for `also` too.
    pub(super) fn append(
        &mut self,
        stream: CUstream,
        action: Action,
        also: Option<Point>,
    ) -> Result<Point> {
        let handle = self.resolve(stream)?;
        let Stream {
            context,
            kind,
            ref place,
            ref last,
            ..
        } = *self.streams.get(handle)?;
        let (place, mut after) = (place.clone(), vec![last.clone(), self.schedule.now()]);
        after.extend(also);
        let partner = match kind {
            Kind::Legacy => Some(Kind::Blocking),
            Kind::Blocking => Some(Kind::Legacy),
            Kind::NonBlocking => None,
        };
        if let Some(partner) = partner {
            let partners = (self.streams.live.values())
                .filter(|other| (other.context, other.kind) == (context, partner));
            if let Some(graph) = partners
                .clone()
                .find_map(|other| Some(other.capture.as_ref()?.graph))
            {
                return self.break_capture(
                    graph,
                    failure!(
                        CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                        "the default stream would wait for a stream that is capturing"
                    ),
                );
            }
            after.extend(partners.map(|other| other.last.clone()));
        }
        let end = self.submit(context, action, &place, &after);
        self.streams.get_mut(handle)?.last = end.clone();
        Ok(end)
    }

    pub(super) fn is_legacy(&mut self, stream: CUstream) -> Result<bool> {
        Ok(self.stream(stream)?.kind == Kind::Legacy)
    }

    /// The end of a stream's work, for the host to wait for or ask about.
    fn end_of(&mut self, stream: CUstream, doing: &str) -> Result<Point> {
        self.forbid_on_capturing(stream, doing)?;
        match self.is_legacy(stream)? {
            true => self.append(stream, Action::Nothing, None),
            false => Ok(self.stream(stream)?.last.clone()),
        }
    }
}

/// Waits for the work on a stream, and gives its fault if it had one.
pub fn synchronize(mut driver: Locked, stream: CUstream) -> Result {
    let (end, context) = (
        driver.end_of(stream, "waiting for")?,
        driver.stream(stream)?.context,
    );
    wait_for(driver, &end).health(context)
}

pub fn cuStreamCreate(stream: Out<CUstream>, flags: u32) -> Result {
    let kind = match flags {
        0 => Kind::Blocking,
        1 => Kind::NonBlocking,
        _ => fail!(
            CUDA_ERROR_INVALID_VALUE,
            "{flags:#x} is not a stream's flag"
        ),
    };
    stream.set(lock()?.add_stream(kind)?)
}

pub fn cuStreamCreateWithPriority(stream: Out<CUstream>, flags: u32, _priority: i32) -> Result {
    cuStreamCreate(stream, flags)
}

pub fn cuStreamDestroy_v2(stream: CUstream) -> Result {
    let mut driver = lock()?;
    driver.abandon_capture_of(stream);
    let Stream {
        context,
        kind,
        last,
        place,
        ..
    } = driver.streams.remove(stream)?;
    // The default stream must still wait for its work.
    let legacy = driver
        .contexts
        .get(context)?
        .default_streams
        .get(&0)
        .copied();
    if let Some(legacy) = legacy.filter(|_| kind == Kind::Blocking) {
        let after = [driver.streams.get(legacy)?.last.clone(), last];
        driver.streams.get_mut(legacy)?.last =
            driver.submit(context, Action::Nothing, &place, &after);
    }
    Ok(())
}

pub fn cuStreamSynchronize(stream: CUstream) -> Result {
    let mut driver = lock()?;
    driver.forbid_in_capture("waiting for a stream")?;
    synchronize(driver, stream)
}

pub fn cuStreamQuery(stream: CUstream) -> Result {
    let mut driver = lock()?;
    driver.forbid_in_capture("asking about a stream")?;
    let end = driver.end_of(stream, "asking about")?;
    match driver.schedule.observe(&end) {
        true => Ok(()),
        false => fail!(CUDA_ERROR_NOT_READY, "the stream has work left"),
    }
}

pub fn cuStreamGetCtx(stream: CUstream, context: Out<CUcontext>) -> Result {
    context.set(lock()?.stream(stream)?.context)
}

pub fn cuStreamGetDevice(stream: CUstream, device: Out<CUdevice>) -> Result {
    let mut driver = lock()?;
    let context = driver.stream(stream)?.context;
    device.set(driver.contexts.get(context)?.device as CUdevice)
}

pub fn cuStreamGetFlags(stream: CUstream, flags: Out<u32>) -> Result {
    flags.set((lock()?.stream(stream)?.kind == Kind::NonBlocking).into())
}

pub fn cuStreamGetPriority(stream: CUstream, priority: Out<i32>) -> Result {
    lock()?.resolve(stream).and_then(|_| priority.set(0))
}

pub fn cuStreamGetId(stream: CUstream, id: Out<u64>) -> Result {
    id.set(lock()?.resolve(stream)?.addr() as u64)
}

pub fn host_function(function: CUhostFn, data: Untyped) -> Result<Action> {
    match function {
        Some(function) => Ok(Action::Call(Callback::Host(function, address(data)))),
        None => fail!(CUDA_ERROR_INVALID_VALUE, "the host function is null"),
    }
}

pub fn cuLaunchHostFunc(stream: CUstream, function: CUhostFn, data: Untyped) -> Result {
    lock()?.enqueue(stream, Step::Work(host_function(function, data)?))
}

pub fn cuLaunchHostFunc_v2(
    stream: CUstream,
    function: CUhostFn,
    data: Untyped,
    _sync_mode: u32,
) -> Result {
    cuLaunchHostFunc(stream, function, data)
}

pub fn cuStreamAddCallback(
    stream: CUstream,
    function: CUstreamCallback,
    data: Untyped,
    _flags: u32,
) -> Result {
    let Some(function) = function else {
        fail!(CUDA_ERROR_INVALID_VALUE, "the callback is null");
    };
    let mut driver = lock()?;
    driver.forbid_on_capturing(stream, "adding a callback to")?;
    let callback = Callback::Stream(function, address(stream), address(data));
    driver
        .append(stream, Action::Call(callback), None)
        .map(drop)
}
