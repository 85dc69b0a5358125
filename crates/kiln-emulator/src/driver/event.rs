//! Events. Their times are the host's.

use kiln_sys::cuda::*;

use super::capture::Member;
use super::graph::Step;
use super::program::Out;
use super::schedule::{Action, Point, wait_for};
use super::{Driver, Result, lock};

/// In a capture, makes a record or a wait a node of the graph, and not an edge.
const EXTERNAL: u32 = 1;

pub struct Event {
    pub context: CUcontext,
    pub mark: Mark,
    is_timed: bool,
}

/// Where an event was last recorded.
#[derive(Clone)]
pub enum Mark {
    Nowhere,
    At(Point),
    Captured(Member),
}

impl Driver {
    /// What the host waits for or asks about.
    fn point_of(&mut self, event: CUevent) -> Result<Option<Point>> {
        let event = self.events.get(event)?;
        self.health(event.context)?;
        match event.mark.clone() {
            Mark::Nowhere => Ok(None),
            Mark::At(point) => Ok(Some(point)),
            Mark::Captured(member) => self.break_capture(
                member.graph,
                failure!(
                    CUDA_ERROR_CAPTURED_EVENT,
                    "the event was last recorded in a capture"
                ),
            ),
        }
    }
}

pub fn cuEventCreate(event: Out<CUevent>, flags: u32) -> Result {
    let mut driver = lock()?;
    let (context, is_timed) = (
        driver.current()?,
        flags & CUevent_flags::CU_EVENT_DISABLE_TIMING.0 == 0,
    );
    event.set(driver.events.add(Event {
        context,
        mark: Mark::Nowhere,
        is_timed,
    }))
}

pub fn cuEventDestroy_v2(event: CUevent) -> Result {
    lock()?.events.remove(event).map(drop)
}

pub fn cuEventRecord(event: CUevent, stream: CUstream) -> Result {
    cuEventRecordWithFlags(event, stream, 0)
}

pub fn cuEventRecordWithFlags(event: CUevent, stream: CUstream, flags: u32) -> Result {
    let mut driver = lock()?;
    if driver.events.get(event)?.context != driver.stream(stream)?.context {
        fail!(
            CUDA_ERROR_INVALID_HANDLE,
            "the event and the stream are of different contexts"
        );
    }
    let mark = match driver.stream(stream)?.capture.clone() {
        Some(_) if flags & EXTERNAL != 0 => return driver.enqueue(stream, Step::Record(event)),
        Some(member) => Mark::Captured(member),
        None => Mark::At(driver.append(stream, Action::Nothing, None)?),
    };
    driver.events.get_mut(event)?.mark = mark;
    Ok(())
}

pub fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32) -> Result {
    let mut driver = lock()?;
    match (
        driver.events.get(event)?.mark.clone(),
        driver.stream(stream)?.capture.clone(),
    ) {
        (_, Some(_)) if flags & EXTERNAL != 0 => driver.enqueue(stream, Step::Wait(event)),
        (Mark::Nowhere, _) => Ok(()),
        (Mark::Captured(member), _) => driver.join_capture(stream, member),
        (Mark::At(point), None) => driver
            .append(stream, Action::Nothing, Some(point))
            .map(drop),
        (Mark::At(_), Some(member)) => driver.break_capture(
            member.graph,
            failure!(
                CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                "a capture cannot wait for work outside it"
            ),
        ),
    }
}

pub fn cuEventQuery(event: CUevent) -> Result {
    let mut driver = lock()?;
    let point = driver.point_of(event)?;
    driver.forbid_in_capture("asking about an event")?;
    match point.is_none_or(|point| driver.schedule.observe(&point)) {
        true => Ok(()),
        false => fail!(CUDA_ERROR_NOT_READY, "the event has not passed"),
    }
}

pub fn cuEventSynchronize(event: CUevent) -> Result {
    let mut driver = lock()?;
    let (point, context) = (driver.point_of(event)?, driver.events.get(event)?.context);
    driver.forbid_in_capture("waiting for an event")?;
    point.map_or(Ok(()), |point| wait_for(driver, &point).health(context))
}

pub fn cuEventElapsedTime(milliseconds: Out<f32>, start: CUevent, end: CUevent) -> Result {
    let mut driver = lock()?;
    let mut time = |event| match (driver.point_of(event)?, driver.events.get(event)?.is_timed) {
        (Some(point), true) => {
            driver.schedule.observe(&point);
            point
                .time()
                .ok_or_else(|| failure!(CUDA_ERROR_NOT_READY, "the event has not passed"))
        }
        _ => fail!(
            CUDA_ERROR_INVALID_HANDLE,
            "the event was never recorded, or has no timing"
        ),
    };
    let (start, end) = (time(start)?, time(end)?);
    milliseconds.set(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
}
