//! Compiles a graph's kernels for its own launches, and keeps what is faster.
//!
//! Launches that allow the same assumptions form a *group*, which has up to four variants: one,
//! the same with guesses, and each of those with its registers bounded. All groups start with their
//! first variant. Then each in turn tries its other choices, in replays of the whole graph.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::guess::Guesser;
use super::native::Native;
use super::step::{Held, Op};
use super::trial::Trial;
use super::{Graph, KernelVerdict, Optimization};
use crate::cache::{Cache, Key};
use crate::kernel::Variant;
use crate::launch::assume;
use crate::sync::{Mutex, lock};
use crate::vocabulary::{Assumptions, Guess};
use crate::{ErrorKind, Kernel, Result, Stream, workers};

/// A kernel that is launched in more ways than this gets one build, for what they have in common.
const MOST_GROUPS: usize = 8;
/// One version must be faster by this share to count as faster.
const MARGIN: f64 = 0.004;
/// After this long, the groups that are left keep their first variant.
const PATIENCE: Duration = Duration::from_secs(20);

struct Group {
    kernel: Kernel,
    steps: Vec<usize>,
    /// Or why there can be none.
    assumptions: Result<Assumptions>,
    shared_bytes: usize,
    /// For the variants that have guesses.
    guesses: Vec<Guess>,
    /// Each with the bound that it was built with.
    variants: Vec<(Option<usize>, Arc<Variant>)>,
    chosen: Option<usize>,
    /// Why no variant is specialised, if none is.
    obstacle: Option<String>,
    saved: Option<Duration>,
}

impl Stream {
    /// Compiles each of the graph's kernels for its own launches, as [`Kernel::specialize`] does,
    /// lets it start while the kernels ahead of it are ending, and keeps what is faster.
    ///
    /// It replays the graph to time it, so its buffers must be ready for a replay, but it changes
    /// none of them. A graph whose effects could not be undone is never run, and there registers
    /// decide. It blocks, and the cache remembers both the builds and the verdict.
    ///
    /// Floats can differ from the plain kernels' in the last place. Later changes to the graph stay
    /// right: a launch that no longer suits its code gets the plain kernel back. Mark what will
    /// change with [`varying`](crate::launch::varying).
    pub fn optimize(&self, graph: &mut Graph) -> Result<Optimization> {
        graph.expect_on(self.device())?;
        self.device().expect_may_block()?;
        graph.refresh()?;
        let mut groups = groups(graph);
        let optimized = self.choose(graph, &mut groups);
        if optimized.is_err() {
            groups.iter_mut().for_each(|group| group.chosen = None);
        }
        apply(graph, &groups);
        graph.variants.clear();
        for group in &groups {
            if let Some(variant) = group.variant() {
                let entry = graph.variants.entry(group.kernel.function().handle);
                entry
                    .or_insert_with(|| (group.kernel.clone(), Vec::new()))
                    .1
                    .push(variant.clone());
            }
        }
        (graph.stale, graph.native) = (true, None);
        let report = optimized?;
        graph.refresh()?;
        Ok(Optimization {
            kernels: groups
                .iter()
                .map(|group| group.verdict(report.times.is_some()))
                .collect(),
            ..report
        })
    }

    fn choose(&self, graph: &mut Graph, groups: &mut [Group]) -> Result<Optimization> {
        let untimed = |why: String| Optimization {
            why_untimed: Some(why),
            ..Optimization::default()
        };
        let is_forced = std::env::var_os("KILN_OPTIMIZE")
            .is_some_and(|value| value.eq_ignore_ascii_case("always"));
        if is_forced || self.device().info().is_emulated() {
            in_parallel(groups, |_, group| group.build(None))?;
            // The emulator would report a guess's look at elements that were never written.
            if is_forced {
                self.guess(graph, groups)?;
                in_parallel(groups, |_, group| {
                    group.chosen = group.build_guessing()?.or(group.chosen);
                    Ok(())
                })?;
            }
            let why = if is_forced {
                "KILN_OPTIMIZE is `always`"
            } else {
                "the device is emulated"
            };
            return Ok(untimed(why.into()));
        }
        let obstacle = graph.obstacle_to_trials();
        let verdicts = verdicts(graph, groups).filter(|_| obstacle.is_none());
        if let Some(report) = verdicts
            .as_ref()
            .and_then(|(cache, key)| recall(&cache.get(key)?, &Guesser::new(self, graph), groups))
        {
            return report;
        }

        in_parallel(groups, |_, group| {
            group
                .build(None)
                .and_then(|()| group.build_bounded(group.chosen))
        })?;
        if groups.iter().all(|group| group.variants.is_empty()) {
            return Ok(Optimization::default());
        }
        let trial =
            obstacle.map_or_else(|| Trial::new(self, graph).map_err(Err), |why| Err(Ok(why)));
        let why = match trial {
            Ok(trial) => {
                self.guess(graph, groups)?;
                in_parallel(groups, |_, group| {
                    group
                        .build_guessing()
                        .and_then(|built| group.build_bounded(built))
                })?;
                let times = time(graph, groups, &trial)?;
                verdicts
                    .iter()
                    .for_each(|(cache, key)| cache.put(key, &remember(groups, times)));
                return Ok(Optimization {
                    times: Some(times),
                    ..Optimization::default()
                });
            }
            Err(Err(error)) if error.kind() == ErrorKind::OutOfMemory => {
                "there is no room to save what it writes".into()
            }
            Err(why) => why?,
        };
        groups.iter_mut().try_for_each(Group::choose_by_registers)?;
        Ok(untimed(why))
    }

    /// Guesses the contents of the buffers that each group's first variant divides by.
    fn guess(&self, graph: &Graph, groups: &mut [Group]) -> Result<()> {
        let guesser = Guesser::new(self, graph);
        for group in groups {
            if let Some(first) = group.variant()
                && let Some(assumed) = &first.assumptions
            {
                let params = first
                    .divisor_arrays()
                    .into_iter()
                    .filter(|&param| param < GUESS_BITS);
                group.guesses = guesser.guesses(&group.steps, assumed, params)?;
            }
        }
        Ok(())
    }
}

/// In the order of their first launches.
fn groups(graph: &Graph) -> Vec<Group> {
    let launches = graph
        .steps
        .iter()
        .enumerate()
        .filter_map(|(index, step)| match &step.op {
            Op::Launch(kernel, launch) => Some((
                index,
                kernel,
                launch,
                assume::all(kernel, launch, step.uses.iter().map(Held::get)),
            )),
            _ => None,
        });
    let launches: Vec<_> = launches.collect();
    let mut ways = HashMap::<_, (Assumptions, std::collections::HashSet<_>)>::new();
    for (_, kernel, _, assumed) in &launches {
        if let Ok(assumed) = assumed {
            let way = ways.entry((kernel.function().handle, assumed.block));
            let (common, seen) = way.or_insert_with(|| (assumed.clone(), Default::default()));
            common.widen(assumed);
            seen.insert(assumed);
        }
    }

    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for (index, kernel, launch, assumed) in &launches {
        let handle = kernel.function().handle;
        let assumptions = assumed
            .as_ref()
            .map(|own| match &ways[&(handle, own.block)] {
                (common, seen) if seen.len() > MOST_GROUPS => common,
                _ => own,
            });
        let place = *places.entry((handle, assumptions.ok())).or_insert_with(|| {
            groups.push(Group {
                kernel: (*kernel).clone(),
                steps: Vec::new(),
                assumptions: assumptions.cloned().map_err(Clone::clone),
                shared_bytes: 0,
                guesses: Vec::new(),
                variants: Vec::new(),
                chosen: None,
                obstacle: None,
                saved: None,
            });
            groups.len() - 1
        });
        let group = &mut groups[place];
        group.steps.push(*index);
        group.shared_bytes = group.shared_bytes.max(launch.geometry.shared_bytes);
    }
    groups
}

impl Group {
    fn variant(&self) -> Option<&Arc<Variant>> {
        Some(&self.variants[self.chosen?].1)
    }

    /// The parameters whose contents the chosen variant guesses.
    fn guessed(&self) -> impl Iterator<Item = usize> {
        let assumed = self
            .variant()
            .into_iter()
            .flat_map(|variant| &variant.assumptions);
        assumed
            .flat_map(|assumed| &assumed.guesses)
            .map(|guess| guess.param)
    }

    /// Adds a variant and chooses it, or notes why there is none. Only a lost device is an error.
    fn build(&mut self, min_blocks: Option<usize>) -> Result<()> {
        let waits = self.kernel.device().facts().has_dependent_launch;
        let build =
            |assumed| Variant::build(&self.kernel, assumed, self.shared_bytes, min_blocks, waits);
        let variant = match self
            .assumptions
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|assumed| build(Some(assumed)))
        {
            Ok(variant) => Some(variant),
            Err(error) if error.is_fatal() => return Err(error),
            Err(error) => {
                self.obstacle = Some(error.to_string());
                // PTX can still be made to wait.
                let gains =
                    waits && self.assumptions.is_ok() && !self.kernel.function().waits_first;
                gains.then(|| build(None).ok()).flatten()
            }
        };
        self.chosen = variant.is_some().then_some(self.variants.len());
        self.variants
            .extend(variant.map(|variant| (min_blocks, variant)));
        Ok(())
    }

    /// Adds a variant without choosing it, if it builds, and gives its index.
    fn add(&mut self, assumed: &Assumptions, min_blocks: Option<usize>) -> Result<Option<usize>> {
        let waits = self.kernel.device().facts().has_dependent_launch;
        match Variant::build(
            &self.kernel,
            Some(assumed),
            self.shared_bytes,
            min_blocks,
            waits,
        ) {
            Ok(variant) => self.variants.push((min_blocks, variant)),
            Err(error) if error.is_fatal() => return Err(error),
            Err(_) => return Ok(None),
        }
        Ok(Some(self.variants.len() - 1))
    }

    fn build_guessing(&mut self) -> Result<Option<usize>> {
        match (self.assumptions.clone(), std::mem::take(&mut self.guesses)) {
            (Ok(assumed), guesses) if !guesses.is_empty() => {
                self.add(&Assumptions { guesses, ..assumed }, None)
            }
            _ => Ok(None),
        }
    }

    /// A few registers can cost a whole block of each multiprocessor. A bound may win that back.
    fn build_bounded(&mut self, variant: Option<usize>) -> Result<()> {
        let Some(first) = variant.map(|index| self.variants[index].1.clone()) else {
            return Ok(());
        };
        let Some(assumed) = &first.assumptions else {
            return Ok(());
        };
        let (device, threads) = (
            self.kernel.device(),
            assumed.block.iter().product::<usize>(),
        );
        let blocks = assumed
            .grid
            .map_or(usize::MAX, |grid| grid.iter().product());
        let useful = blocks
            .div_ceil(device.info().compute_units)
            .min(device.facts().threads_per_multiprocessor.unwrap_or(0) / threads)
            .min(32);
        let resident = self.resident_blocks(&first.code)?;
        if resident < useful {
            let wanted = self
                .resident_blocks(&self.kernel)?
                .clamp(resident + 1, useful);
            self.add(assumed, Some(wanted))?;
        }
        Ok(())
    }

    fn resident_blocks(&self, code: &Kernel) -> Result<usize> {
        let threads = self
            .assumptions
            .as_ref()
            .map_or(1, |assumed| assumed.block.iter().product());
        code.resident_blocks(threads, self.shared_bytes)
    }

    /// Takes the first variant that spills no more than the plain kernel, and fits as often.
    fn choose_by_registers(&mut self) -> Result<()> {
        self.chosen = None;
        for (index, (_, variant)) in self.variants.iter().enumerate() {
            let (plain, code) = (&self.kernel, &variant.code);
            if code.0.limits.private_bytes <= plain.0.limits.private_bytes
                && self.resident_blocks(code)? >= self.resident_blocks(plain)?
            {
                self.chosen = Some(index);
                break;
            }
        }
        Ok(())
    }

    fn verdict(&self, was_timed: bool) -> KernelVerdict {
        let lost = match was_timed {
            true => "that was no faster",
            false => "that takes more registers",
        };
        let code = self.variant().map_or(&self.kernel, |variant| &variant.code);
        let name = |param: usize| {
            let name = self.kernel.signature().params()[param].name();
            name.map_or(format!("argument {param}"), |name| format!("`{name}`"))
        };
        KernelVerdict {
            guessed: self.guessed().map(name).collect(),
            name: self.kernel.name().into(),
            launches: self.steps.len(),
            overlaps: code.function().waits_first,
            why_plain: self
                .obstacle
                .clone()
                .or(self.chosen.is_none().then(|| lost.into())),
            saved: self.saved.filter(|_| self.chosen.is_some()),
        }
    }
}

fn in_parallel(
    groups: &mut [Group],
    work: impl Fn(usize, &mut Group) -> Result<()> + Sync,
) -> Result<()> {
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(groups.len());
    let groups: Vec<_> = groups
        .iter_mut()
        .map(|group| Mutex::new((group, Ok(()))))
        .collect();
    let next = AtomicUsize::new(0);
    workers::scatter(threads, &|_| {
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(group) = groups.get(index) else {
                break;
            };
            let (group, result) = &mut *lock(group);
            *result = work(index, group);
        }
    });
    groups.iter().try_for_each(|group| lock(group).1.clone())
}

/// Gives each step its group's choice. One that was built for other launches too may not suit it.
fn apply(graph: &mut Graph, groups: &[Group]) {
    for group in groups {
        for &index in &group.steps {
            let step = &mut graph.steps[index];
            step.variant = group
                .variant()
                .filter(|variant| step.suits(variant))
                .cloned();
        }
    }
}

/// Settles each group's choice, and returns the graph's times before and after.
fn time(graph: &mut Graph, groups: &mut [Group], trial: &Trial<'_>) -> Result<[Duration; 2]> {
    let instantiate = |graph: &mut Graph, groups: &[Group]| {
        apply(graph, groups);
        Native::new(graph)
    };
    let is_faster = |new: Duration, old: Duration| new < old.mul_f64(1.0 - MARGIN);
    let (began, mut best) = (Instant::now(), instantiate(graph, groups)?);
    for index in 0..groups.len() {
        // The plain code comes last, so that what is saved is measured for the variant that stays.
        let others = (1..groups[index].variants.len()).map(Some).chain([None]);
        for other in others.take_while(|_| began.elapsed() < PATIENCE) {
            let held = std::mem::replace(&mut groups[index].chosen, other);
            if held.is_none() {
                break;
            }
            let mut challenger = instantiate(graph, groups)?;
            let [old, new] = trial.compare(graph, [&mut best, &mut challenger])?;
            if is_faster(new, old) {
                best = challenger;
            } else {
                groups[index].chosen = held;
                groups[index].saved = other.is_none().then(|| new.saturating_sub(old));
            }
        }
    }

    let choices: Vec<_> = groups.iter_mut().map(|group| group.chosen.take()).collect();
    let mut plain = instantiate(graph, groups)?;
    let [before, after] = trial.compare(graph, [&mut plain, &mut best])?;
    if !is_faster(after, before) || choices.iter().all(Option::is_none) {
        return Ok([before; 2]);
    }
    (groups.iter_mut().zip(choices)).for_each(|(group, chosen)| group.chosen = chosen);
    Ok([before, after])
}

/// Where the verdict on this graph is kept. The first kernel's options name the cache.
fn verdicts(graph: &Graph, groups: &[Group]) -> Option<(Cache, blake3::Hash)> {
    let cache = groups.first()?.kernel.origin()?.options.chosen_cache()?;
    let (info, mut hashes) = (graph.device().info(), HashMap::new());
    let mut key =
        Key::new("optimize, with guesses").with(&(&info.name, &info.driver_version, &graph.plan));
    for group in groups {
        let origin = group.kernel.origin()?;
        let code = hashes
            .entry(std::ptr::from_ref(origin))
            .or_insert_with(|| origin.binary.hash());
        let launches = (
            group.kernel.name(),
            group.kernel.checked().is_some(),
            group.assumptions.as_ref().ok(),
            group.shared_bytes,
            &group.steps,
        );
        key = key.with_bytes(code).with(&launches);
    }
    Some((cache, key.finish()))
}

/// In place of a bound, for a group that stays plain. No bound is 0.
const PLAIN: u64 = u64::MAX;
const UNMEASURED: u64 = u64::MAX;

/// A verdict has a bit for each of this many parameters.
const GUESS_BITS: usize = 64;

/// Triples of numbers: the graph's two times, and then each group's bound, what it saves and which
/// parameters it guesses. Their contents are left out, and are read again.
fn remember(groups: &[Group], times: [Duration; 2]) -> Vec<u8> {
    let nanos = |time: Duration| time.as_nanos() as u64;
    let verdict = |group: &Group| {
        let bound = group
            .chosen
            .map_or(PLAIN, |chosen| group.variants[chosen].0.unwrap_or(0) as u64);
        // Building it again finds the obstacle again, for the report.
        let bound = if group.variants.is_empty() { 0 } else { bound };
        let guessed = group.guessed().map(|param| 1 << param).sum();
        [bound, group.saved.map_or(UNMEASURED, nanos), guessed]
    };
    let triples: Vec<_> = [[nanos(times[0]), nanos(times[1]), 0]]
        .into_iter()
        .chain(groups.iter().map(verdict))
        .collect();
    bytemuck::cast_slice(&triples).to_vec()
}

/// Builds only what was chosen. `None` if the entry is not one for these groups.
fn recall(
    entry: &[u8],
    guesser: &Guesser<'_>,
    groups: &mut [Group],
) -> Option<Result<Optimization>> {
    let triples: Vec<[u64; 3]> = entry
        .chunks_exact(24)
        .map(bytemuck::pod_read_unaligned)
        .collect();
    let (&[before, after, _], verdicts) = triples
        .split_first()
        .filter(|(_, rest)| rest.len() == groups.len())?;
    for (group, [.., guessed]) in groups.iter_mut().zip(verdicts) {
        if let Ok(assumed) = &mut group.assumptions {
            let params = (0..GUESS_BITS).filter(|param| guessed >> param & 1 == 1);
            match guesser.guesses(&group.steps, assumed, params) {
                Ok(guesses) => assumed.guesses = guesses,
                Err(error) => return Some(Err(error)),
            }
        }
    }
    let built = in_parallel(groups, |index, group| {
        let [bound, saved, _] = verdicts[index];
        group.saved = (saved != UNMEASURED).then(|| Duration::from_nanos(saved));
        match bound {
            PLAIN => Ok(()),
            _ => group.build((bound > 0).then_some(bound as usize)),
        }
    });
    Some(built.map(|()| Optimization {
        times: Some([before, after].map(Duration::from_nanos)),
        was_cached: true,
        ..Optimization::default()
    }))
}
