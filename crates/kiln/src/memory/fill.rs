//! Fills with a value of any size, out of the few pattern sizes that drivers take.

use crate::Result;
use crate::resource::Span;
use crate::stream::{Private, Sink, Submit};
use crate::vocabulary::{Command, Fill};

pub(crate) fn fill<S: Sink + ?Sized>(sink: &S, span: Span<'_>, value: &[u8]) -> Result<()> {
    let device = sink.allocating_stream(Private).device();
    span.resource.expect_on(device, "the buffer")?;
    if span.bytes == 0 {
        return device.driver().health();
    }
    // A driver's pattern has a size that is a power of two, and divides the offset.
    let unit = 1 << (value.len() | span.offset | device.facts().widest_fill).trailing_zeros();
    let repeats = value.chunks(unit).all(|piece| *piece == value[..unit]);
    let fill = Fill {
        memory: span.resource.handle,
        offset: span.offset,
        bytes: span.bytes,
        pattern: if repeats { &value[..unit] } else { value }.into(),
        unit,
    };
    // SAFETY: the span holds whole values.
    unsafe { sink.submit(Submit::new(Command::Fill(&fill), &[span.written()])) }
}
