//! Times the fastest candidates again, side by side.

use serde_json::{Value as Json, json};

use super::Tuner;
use crate::bench::compile;
use crate::error::Result;
use crate::geometry;
use crate::job::Plan;
use crate::results::Finalist;
use crate::space::Point;
use crate::text::words;
use crate::worker::{Binary, Compared, Request};

/// The finalists are the fastest few, and any others within a margin of the fastest.
const FEWEST: usize = 4;
const MOST: usize = 16;
const MARGIN: f64 = 1.08;

impl Tuner<'_> {
    pub(super) fn hold_finals(&mut self) -> Result<()> {
        loop {
            let points = self.fastest();
            if points.is_empty() {
                return Ok(());
            }
            let (plans, binaries) = compile(&mut self.driver, &points)?;
            match self.compare(&plans, &binaries) {
                Ok(compared) => return self.record_finalists(&points, &plans, &binaries, compared),
                Err(error) if !self.drop_failing(&points, &plans, &binaries)? => {
                    return Err(error.at("while the finalists were timed"));
                }
                Err(_) => {}
            }
        }
    }

    fn fastest(&self) -> Vec<Point> {
        let mut timed: Vec<_> = self
            .times
            .iter()
            .filter_map(|(&point, time)| Some(((*time)?, point)))
            .collect();
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let close = timed
            .iter()
            .take_while(|(time, _)| *time <= MARGIN * timed[0].0)
            .count();
        timed
            .iter()
            .take(close.clamp(FEWEST, MOST))
            .map(|&(_, point)| point)
            .collect()
    }

    fn compare(&mut self, plans: &[Plan], binaries: &[Binary]) -> Result<Compared> {
        let request = Request::Compare {
            plans: plans.into(),
        };
        Ok(self.driver.ask(&request, &Vec::from_iter(binaries))?.0)
    }

    /// Finds the finalists that pass once but not every time, and says whether there were any.
    fn drop_failing(
        &mut self,
        points: &[Point],
        plans: &[Plan],
        binaries: &[Binary],
    ) -> Result<bool> {
        let mut found = false;
        for (at, &point) in points.iter().enumerate() {
            if let Err(error) = self.compare(&plans[at..=at], &binaries[at..=at]) {
                self.record(point, Some(&binaries[at].about), Err(error))?;
                found = true;
            }
        }
        Ok(found)
    }

    fn record_finalists(
        &mut self,
        points: &[Point],
        plans: &[Plan],
        binaries: &[Binary],
        compared: Compared,
    ) -> Result<()> {
        for (at, (timing, _)) in compared.timings.into_iter().enumerate() {
            self.tuning.finalists.push(Finalist {
                configuration: self.driver.space.configuration(points[at]),
                median: timing.median(),
                interval: timing.interval(),
                is_best: false,
                launch: self.launch(points[at], &plans[at], &binaries[at]),
            });
            self.record(points[at], Some(&binaries[at].about), Ok(timing))?;
        }
        self.tuning.rank_finalists();
        Ok(())
    }

    /// What `Winner` needs. Macros of the problem's size would be wrong at any other size.
    fn launch(&self, point: Point, plan: &Plan, binary: &Binary) -> Json {
        let (job, build) = (self.driver.job, &plan.build);
        let is_size = |word: &str| job.problem.iter().any(|(size, _)| size == word);
        let follows_size = |name: &str| {
            let mut written = job.launch.build.defines.iter();
            written.any(|(known, value)| known == name && words(value).any(is_size))
        };
        let mut stored = build.clone();
        stored.kernel = Some(binary.about.kernel.clone());
        stored.defines.retain(|(name, _)| !follows_size(name));
        let (launch, scope) = (&job.launch, self.driver.space.scope(point));
        let mut stored = stored.to_stored();
        stored["cache_config"] = json!(plan.cache_config);
        stored["specialize"] = json!(plan.specialize);
        stored["block"] = json!(plan.block);
        stored["shared_bytes"] = json!(plan.shared_bytes);
        stored["geometry"] = geometry::to_stored(
            &launch.extent,
            [&launch.block, &launch.shared_bytes],
            scope.split_at(job.problem.len()),
        );
        if let Some(cluster) = &launch.cluster {
            stored["geometry"]["cluster"] = cluster.to_string().into();
        }
        if launch.cooperative {
            stored["geometry"]["cooperative"] = true.into();
        }
        stored
    }
}
