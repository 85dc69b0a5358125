//! Shuffles, votes and other operations between the lanes of a warp.
//!
//! Lanes that name each other may arrive at different times and at different instructions. They wait with their operands
//! in their registers until all have come.

use super::step::Runner;
use super::vector::{blend, fold, lanes_where, read_wide, row_of};
use super::warp::{Path, State};
use crate::check::taint::Taint;
use crate::program::{ALL_LANES, Action, Exchange, Gather, Op, Row, Shuffle, lanes};
use crate::report::{Report, ReportKind};

/// The lane that `lane` reads, and whether it is in range. If it is not, the lane reads itself.
#[inline]
fn source_lane(shuffle: Shuffle, lane: u32, by: u32, control: u32) -> (usize, bool) {
    let (by, segment) = (by & 31, control >> 8 & 31);
    let bound = lane & segment | control & 31 & !segment;
    let source = match shuffle {
        Shuffle::Up => lane.wrapping_sub(by),
        Shuffle::Down => lane + by,
        Shuffle::Butterfly => lane ^ by,
        Shuffle::Index => lane & segment | by & !segment,
    };
    let in_range = if shuffle == Shuffle::Up {
        source as i32 >= bound as i32
    } else {
        source <= bound
    };
    (if in_range { source } else { lane } as usize % 32, in_range)
}

impl Runner<'_> {
    /// Runs an exchange if all its members are on `path`. Otherwise parks the path, and says so.
    pub(super) fn reach_exchange(
        &mut self,
        exchange: Exchange,
        op: &Op,
        path: Path,
    ) -> Result<bool, Report> {
        let members = &self.warp.rows[op.sources[3].low as usize];
        let outsiders = path.mask
            & lanes_where(&row_of(|lane| members[lane] >> lane & 1), |named| {
                named == 0
            });
        if outsiders != 0 {
            let members = members[outsiders.trailing_zeros() as usize];
            let deed = format!(
                "used a warp operation with the mask {members:#010x}, which leaves out the thread itself"
            );
            return Err(self.kernel_fault(ReportKind::DivergentBarrier, &deed, outsiders));
        }
        if exchange == Exchange::Converge
            && self.warp.live != ALL_LANES
            && !self.grid.has_given_up()
        {
            return Err(self.kernel_fault(
                ReportKind::DivergentBarrier,
                "used a matrix instruction in a warp of fewer than 32 threads",
                path.mask,
            ));
        }
        let absent = self.warp.live & !path.mask;
        if absent != 0 && lanes_where(members, |members| members & absent != 0) & path.mask != 0 {
            self.warp.park(Path {
                state: State::AtExchange,
                ..path
            });
            return Ok(true);
        }
        self.exchange(exchange, &[(path.pc, path.mask)]);
        Ok(false)
    }

    /// Runs the waiting exchanges whose members have all come, and says whether there were any.
    pub(super) fn resume_exchanges(&mut self) -> bool {
        let ops = &self.grid.program.ops;
        let kind = |path: &Path| match ops[path.pc as usize].action {
            Action::Exchange(exchange) if path.state == State::AtExchange => Some((
                exchange,
                (exchange == Exchange::Converge).then_some(path.pc),
            )),
            _ => None,
        };
        for waiting in 0..self.warp.paths.len() {
            let Some(wanted) = kind(&self.warp.paths[waiting]) else {
                continue;
            };
            let mut parties: Vec<_> = self
                .warp
                .paths
                .iter()
                .filter(|path| kind(path) == Some(wanted))
                .map(|path| (path.pc, path.mask))
                .collect();
            let (members, present) = (
                self.operand(&parties, 3).0,
                parties.iter().fold(0, |all, party| all | party.1),
            );
            let has_company = |lane: usize| {
                members[lane]
                    & self.warp.live
                    & !(present & lanes_where(&members, |own| own == members[lane]))
                    == 0
            };
            let ready = lanes(present)
                .filter(|&lane| has_company(lane))
                .fold(0, |all, lane| all | 1 << lane);
            if ready != 0 {
                parties.iter_mut().for_each(|party| party.1 &= ready);
                self.exchange(wanted.0, &parties);
                return self.warp.wake(State::AtExchange, ready, 1);
            }
        }
        false
    }

    /// The low word of each lane's operand, from the op that the lane is at.
    fn operand(&self, parties: &[(u32, u32)], index: usize) -> (Row, Taint) {
        let (mut values, mut taint) = ([0; 32], Taint::default());
        for &(pc, mask) in parties {
            let row = self.grid.program.ops[pc as usize].sources[index].low;
            blend(&mut values, mask, &self.warp.rows[row as usize]);
            taint = taint.or(self.warp.taints.of(row).within(mask));
        }
        (values, taint)
    }

    /// Runs an exchange between lanes that are at these ops.
    fn exchange(&mut self, exchange: Exchange, parties: &[(u32, u32)]) {
        let (ops, present) = (
            &self.grid.program.ops,
            parties.iter().fold(0, |all, party| all | party.1),
        );
        let ((values, marks), members) = (
            self.operand(parties, 0),
            self.operand(parties, 3).0.map(|members| members & present),
        );
        let (mut flags, mut taint) = ([0; 32], Taint::default());
        let is_true = lanes_where(&values, |value| value != 0);
        let results = match exchange {
            Exchange::Sync | Exchange::Converge => values,
            Exchange::Shuffle(shuffle) => {
                let (by, control) = (self.operand(parties, 1).0, self.operand(parties, 2).0);
                let sources =
                    row_of(|lane| source_lane(shuffle, lane as u32, by[lane], control[lane]));
                flags = sources.map(|(_, in_range)| in_range.into());
                if self.grid.checked && (marks.lanes != 0 || members != [ALL_LANES; 32]) {
                    let from =
                        |mask: u32| lanes_where(&sources, |(source, _)| mask >> source & 1 != 0);
                    let absent = lanes_where(
                        &row_of(|lane| members[lane] >> sources[lane].0 & 1),
                        |there| there == 0,
                    );
                    (taint, taint.lanes, taint.computed) =
                        (marks, from(marks.lanes), from(marks.computed));
                    taint = taint.or(Taint::read_at(parties[0].0, absent & present));
                }
                sources.map(|(source, _)| values[source])
            }
            Exchange::Ballot => members.map(|members| members & is_true),
            Exchange::VoteAll => members.map(|members| (members & !is_true == 0).into()),
            Exchange::VoteAny => members.map(|members| (members & is_true != 0).into()),
            Exchange::VoteUniform => {
                members.map(|members| (members & is_true == 0 || members & !is_true == 0).into())
            }
            Exchange::MatchAny | Exchange::MatchAll => {
                let mut wide = [0; 32];
                for &(pc, mask) in parties {
                    let own = read_wide(&self.warp.rows, ops[pc as usize].sources[0]);
                    lanes(mask).for_each(|lane| wide[lane] = own[lane]);
                }
                let equal =
                    row_of(|lane| members[lane] & lanes_where(&wide, |value| value == wide[lane]));
                flags = row_of(|lane| (equal[lane] == members[lane]).into());
                if exchange == Exchange::MatchAny {
                    equal
                } else {
                    row_of(|lane| flags[lane] * equal[lane])
                }
            }
            Exchange::Reduce(operation) => members.map(|members| {
                lanes(members)
                    .map(|lane| values[lane])
                    .reduce(|a, b| fold(operation, a, b))
                    .unwrap_or(0)
            }),
        };
        for &(pc, mask) in parties {
            let target = ops[pc as usize].target;
            blend(&mut self.warp.rows[target.high as usize], mask, &flags);
            blend(&mut self.warp.rows[target.low as usize], mask, &results);
            self.warp
                .taints
                .set(self.grid.program, target.high, mask, Taint::default());
            self.warp
                .taints
                .set(self.grid.program, target.low, mask, taint);
        }

        // PTX promises an order of memory only for `bar.warp.sync`, but the lanes meet in all of these.
        let mut left = if self.grid.checked { present } else { 0 };
        while let Some(lane) = lanes(left).next() {
            self.warp
                .clock
                .sync_lanes(members[lane], self.warp.live, self.block.time.tick());
            left &= !(members[lane] | 1 << lane);
        }
    }

    pub(super) fn gather(&mut self, gather: &Gather, mask: u32) {
        let sources: Vec<_> = gather
            .sources
            .iter()
            .map(|&row| (self.warp.rows[row as usize], self.warp.taints.of(row)))
            .collect();
        let half = |(lane, half): (u8, u8)| {
            sources[usize::from(half / 2)].0[usize::from(lane)] >> (half % 2 * 16) & 0xffff
        };
        let is_marked =
            |(lane, half): (u8, u8)| sources[usize::from(half / 2)].1.lanes >> lane & 1 != 0;
        for (row, picks) in &gather.results {
            blend(
                &mut self.warp.rows[*row as usize],
                mask,
                &picks.map(|[low, high]| half(high) << 16 | half(low)),
            );
            let marked = lanes_where(picks, |[low, high]| is_marked(low) && is_marked(high));
            self.warp.taints.set(
                self.grid.program,
                *row,
                mask,
                Taint::read_at(self.pc, marked),
            );
        }
    }
}
