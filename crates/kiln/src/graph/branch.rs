//! Records loops and branches.

use super::Recorder;
use super::step::{Held, Op, Step};
use crate::error::bail;
use crate::resource::{Resource, Span};
use crate::vocabulary::Handle;
use crate::{Result, View, ViewMut};

/// How deep loops and branches may nest.
const MAX_DEPTH: usize = 32;

impl Recorder<'_> {
    /// Records work that runs only if the first element of `flag` is then not zero.
    ///
    /// ```
    /// # use kiln::prelude::*;
    /// # let device = Device::best()?;
    /// # let stream = device.stream()?;
    /// let (mut flag, mut buffer) = (stream.zeros::<u32>(1)?, stream.zeros::<u8>(1)?);
    /// let mut graph = stream.record(|rec| rec.when(&flag, |rec| rec.fill(&mut buffer, 9)))?;
    /// for (set, expected) in [(0, 0), (1, 9)] {
    ///     stream.fill(&mut flag, set)?;
    ///     stream.replay(&mut graph)?;
    ///     assert_eq!(stream.download(&buffer)?, [expected]);
    /// }
    /// # Ok::<(), kiln::Error>(())
    /// ```
    pub fn when<'a>(
        &self,
        flag: impl Into<View<'a, u32>>,
        body: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        self.branch(flag.into().span, false, || body(self))
    }

    /// Records a loop that runs while the first element of `flag` is not zero. The flag is tested
    /// before each round, and `body` gets it back, to write it.
    ///
    /// From CUDA 12.4 the device decides, with no round trip. Elsewhere, and when the body has a
    /// host callback, [`Stream::replay`](crate::Stream::replay) reads the flag each round, and so blocks.
    pub fn repeat_while<'a>(
        &self,
        flag: impl Into<ViewMut<'a, u32>>,
        body: impl FnOnce(&Self, ViewMut<'a, u32>) -> Result<()>,
    ) -> Result<()> {
        let flag = flag.into();
        self.branch(flag.span, true, || body(self, flag))
    }

    pub(super) fn expect_room_to_nest(&self, further: usize) -> Result<()> {
        if self.temporaries.borrow().depth() + further >= MAX_DEPTH {
            bail!(
                InvalidInput,
                "loops and branches nest at most {MAX_DEPTH} deep"
            );
        }
        Ok(())
    }

    fn branch(
        &self,
        flag: Span<'_>,
        repeats: bool,
        body: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        /// Takes a half-recorded branch back, after an error or a panic.
        struct Open<'a, 's>(&'a Recorder<'s>, Option<usize>);
        impl Drop for Open<'_, '_> {
            fn drop(&mut self) {
                self.0.temporaries.borrow_mut().leave();
                drop(
                    self.1
                        .map(|start| self.0.steps.borrow_mut().split_off(start)),
                );
            }
        }

        let device = self.stream.device();
        flag.resource.expect_on(device, "the flag")?;
        if flag.bytes == 0 {
            bail!(InvalidInput, "the flag has no element to test");
        }
        self.expect_room_to_nest(0)?;
        let flag = flag.part(0..size_of::<u32>());
        let start = self.steps.borrow().len();
        self.temporaries.borrow_mut().enter(start + 1);
        let mut open = Open(self, Some(start));

        // The edge from the test to its branch comes from this stand-in for the decision.
        let decision = Resource::kept(device, Handle::NULL, ());
        let decision = Span::all(&decision);
        self.push(Step::new(
            Op::Test { leads: true },
            &[flag.read(), decision.written()],
        ));
        self.push(Step::new(
            Op::Branch { len: 0, repeats },
            &[decision.read()],
        ));
        body()?;
        if repeats {
            let steps = self.steps.borrow();
            let tested = &steps[start].uses[0];
            let writes_flag =
                |held: &Held| held.key() == tested.key() && held.conflicts_with(tested);
            let may_end =
                |step: &Step| step.in_order.is_some() || step.uses.iter().any(writes_flag);
            if !steps[start + 2..].iter().any(may_end) {
                bail!(
                    InvalidInput,
                    "the loop's body never writes its flag, so it would never end"
                );
            }
            drop(steps);
            self.push(Step::new(Op::Test { leads: false }, &[flag.read()]));
        }

        let mut steps = self.steps.borrow_mut();
        let len = steps.len() - start - 2;
        steps[start + 1].op = Op::Branch { len, repeats };
        // A branch with no body is dropped.
        open.1 = (len == 0).then_some(start);
        drop(steps);
        Ok(())
    }
}
