//! Finds what a checked launch may reach, and refuses one that rests on a promise.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Checked, setting};
use crate::error::bail;
use crate::launch::{Access, Dims, Given, Slot, addresses, fills_parameter};
use crate::resource::{Mark, Use};
use crate::signature::ParamKind;
use crate::vocabulary::{Bounds, Declared, Launch, Passed};
use crate::{Buffer, Kernel, Result, Stream};

impl Checked {
    /// Sets the bounds of a launch whose arguments are packed, unless it is to run unchecked.
    #[inline]
    pub fn bound(&self, dims: &Dims, slots: &[Slot<'_>], launch: &mut Launch) -> Result<()> {
        let found = self.find_bounds(dims, slots, launch);
        match (found, &self.fallback) {
            (Err(why), Some(has_warned)) => {
                if !has_warned.swap(true, Relaxed) {
                    setting::warn_unchecked(&self.plain, why);
                }
                launch.bounds = None;
            }
            (Err(why), None) => {
                return Err(why.context(format!(
                    "cannot check this launch of `{}`",
                    self.plain.name()
                )));
            }
            // The kernel can reach nothing else, so a graph need not keep it in order.
            (Ok(()), _) => launch.args.reach.is_declared = true,
        }
        Ok(())
    }

    #[inline]
    fn find_bounds(&self, dims: &Dims, slots: &[Slot<'_>], launch: &mut Launch) -> Result<()> {
        if launch.args.reach.has_raw_pointer {
            bail!(
                Argument,
                "a `RawPointer` has no length; adopt its memory as a buffer, or use `launch`"
            );
        }
        if dims.dependent {
            bail!(
                Geometry,
                "`Dims::dependent` is a promise about the kernel; build it with `overlap_launches` instead"
            );
        }
        if dims.cluster.is_some() {
            bail!(
                Geometry,
                "the blocks of a cluster reach each other's memory; use `launch`"
            );
        }
        if self.is_optional() && self.may_follow_undeclared(launch) {
            bail!(
                Argument,
                "it may follow pointers that it does not declare with `also_reads` or `also_writes`"
            );
        }
        let (bounds, facts) = (
            launch.bounds.insert(Bounds::default()),
            self.plain.device().facts(),
        );
        let given = slots
            .iter()
            .filter(|slot| fills_parameter(facts, slot))
            .map(|slot| match slot.0 {
                // Packing has seen that it is a buffer.
                Given::SameAs(other) => slots[other].0,
                given => given,
            });
        bounds.params.extend(given.map(|given| match given {
            Given::Memory(_, span, access) => Passed::View {
                bytes: span.bytes,
                is_written: access == Access::Exclusive,
            },
            Given::Image { write: false, .. } => Passed::Texture,
            _ => Passed::Value,
        }));
        if let Some(index) = self
            .checks()
            .textures()
            .iter()
            .find(|&&index| bounds.params[index] != Passed::Texture)
        {
            bail!(
                Argument,
                "it reads its parameter {index} as a texture; pass `&image`"
            );
        }
        Ok(())
    }

    fn may_follow_undeclared(&self, launch: &Launch) -> bool {
        let params = self.plain.signature().params();
        let is_in_value = |slot: kiln_ptx::bounds::Slot| {
            !matches!(params[slot.parameter].kind, ParamKind::Pointer { .. })
        };
        let follows = self.checks().searches() || self.checks().slots().any(is_in_value);
        follows && addresses::may_be_followed(&self.plain, launch)
    }

    /// Adds the memory behind pointers to the bounds. If the kernel searches that, it needs the
    /// table that is returned, which is made on `stream` or else on a new one.
    #[cold]
    pub fn declare(
        &self,
        stream: Option<&Stream>,
        slots: &[Slot<'_>],
        bounds: &mut Bounds,
    ) -> Result<Option<Buffer<[u64; 2]>>> {
        let uses = slots.iter().flat_map(|slot| match slot.0 {
            Given::Also(uses) => uses,
            _ => &[],
        });
        // A temporary must stay where the ranges say that it is.
        uses.clone()
            .for_each(|used| used.span.resource.mark(Mark::Fixed));
        let ranges = [sorted(uses.clone()), sorted(uses.filter(|used| used.write))];
        let table = match stream {
            _ if !self.checks().searches() || ranges[0].is_empty() => None,
            Some(stream) => Some(stream.put(&ranges.concat())?),
            None => Some(self.plain.device().stream()?.put(&ranges.concat())?),
        };
        let address = table.as_ref().map(|table| table.span().address());
        bounds.declared = Some(Arc::new(Declared {
            ranges,
            table: address,
        }));
        Ok(table)
    }
}

/// The ranges of addresses, of which those that overlap are one.
fn sorted<'a>(uses: impl Iterator<Item = &'a Use<'a>>) -> Vec<[u64; 2]> {
    let spans = uses.map(|used| used.span).filter(|span| span.bytes > 0);
    let mut ranges: Vec<_> = spans
        .map(|span| [span.address(), span.address() + span.bytes as u64])
        .collect();
    ranges.sort_unstable();
    ranges.dedup_by(|[start, end], [_, earlier_end]| {
        let overlaps = start < earlier_end;
        if overlaps {
            *earlier_end = (*end).max(*earlier_end);
        }
        overlaps
    });
    ranges
}

impl Kernel {
    /// The kernel's own code, or that with no checks if `launch` has no bounds.
    #[inline]
    pub(crate) fn code_for(&self, launch: &Launch) -> &Self {
        if launch.bounds.is_some() {
            self
        } else {
            self.plain()
        }
    }
}
