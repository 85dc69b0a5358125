//! Seeded random programs, against a serial model on the CPU.

use std::ops::Range;
use std::sync::RwLock;

use kiln::launch::{also_reads, also_writes};
use kiln::prelude::*;
use kiln_testkit::Outcome;

use crate::support::{build_both, is_simulator, mix, mix_dims, mixer, needs_threads};

kiln_testkit::tests! {
    every_device:
        programs_over_several_streams_equal_the_model,
        programs_over_several_threads_equal_the_model,
        programs_give_the_same_bits_run_directly_and_replayed,
}

const BUFFERS: usize = 6;
const STREAMS: usize = 4;
const PARTS: usize = 4;

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Mix,
    Copy,
    Fill,
    /// Mixes through a temporary buffer, which is dropped with its work in flight.
    Detour,
    /// Mixes through a chain of temporaries that are not zeroed, and half of one that is.
    LongDetour,
    /// Mixes through a table of two pointers, where the device has addresses.
    Table,
    /// Fills with a pattern of four different words.
    WideFill,
}

#[derive(Clone, Debug)]
struct Step {
    kind: Kind,
    value: u32,
    from: (usize, Range<usize>),
    to: (usize, Range<usize>),
}

/// A buffer and the model of it.
struct Pair(Buffer<u32>, Vec<u32>);

struct World {
    mixer: Kernel,
    table_mixer: Option<Kernel>,
    streams: Vec<Stream>,
    /// The elements in a part. On a GPU there are enough that work really overlaps.
    part: usize,
    seeds: u64,
}

impl World {
    fn new(device: &Device) -> kiln::Result<Self> {
        let is_gpu = device.info().kind == kiln::DeviceKind::Gpu;
        let text = "KERNEL mix_at(unsigned salt, unsigned* const* ends) {
            ends[1][INDEX] = ends[1][INDEX] * 31 + ends[0][INDEX] + salt;
        }";
        let table_mixer = || build_both(device, text)?.kernel("mix_at");
        Ok(Self {
            mixer: mixer(device)?,
            table_mixer: (device.backend() == Backend::Cuda)
                .then(table_mixer)
                .transpose()?,
            streams: (0..STREAMS)
                .map(|_| device.stream())
                .collect::<Result<_, _>>()?,
            part: if is_gpu {
                1 << 14
            } else {
                (device.info().alignment / 4).max(64)
            },
            seeds: if is_simulator(device) { 2 } else { 12 },
        })
    }

    fn pairs(&self) -> kiln::Result<Vec<Pair>> {
        let pair = |index: usize| {
            let model: Vec<_> = (0..PARTS * self.part)
                .map(|i| (i * BUFFERS + index) as u32)
                .collect();
            Ok(Pair(self.streams[index % STREAMS].upload(&model)?, model))
        };
        (0..BUFFERS).map(pair).collect()
    }

    fn step(&self, random: &mut Random) -> Step {
        let (parts, from) = (1 + random.below(PARTS), random.below(BUFFERS));
        let to = (from + 1 + random.below(BUFFERS - 1)) % BUFFERS;
        let mut range = || {
            let first = random.below(PARTS - parts + 1);
            first * self.part..(first + parts) * self.part
        };
        Step {
            from: (from, range()),
            to: (to, range()),
            kind: [
                Kind::Mix,
                Kind::Mix,
                Kind::Mix,
                Kind::Detour,
                Kind::Detour,
                Kind::Copy,
                Kind::Fill,
                Kind::LongDetour,
                Kind::Table,
                Kind::Table,
                Kind::WideFill,
            ][random.below(11)],
            value: random.below(1 << 30) as u32,
        }
    }

    /// A detour's two halves go to the two queues.
    fn enqueue(
        &self,
        queues: [&impl Enqueue; 2],
        step: &Step,
        from: &Pair,
        to: &mut Pair,
    ) -> kiln::Result<()> {
        let (from, to) = (
            from.0.view(step.from.1.clone())?,
            to.0.view_mut(step.to.1.clone())?,
        );
        match step.kind {
            Kind::Mix | Kind::Table => match &self.table_mixer {
                Some(mixer) if step.kind == Kind::Table => {
                    let table =
                        queues[1].constant(&[from.address()?, View::from(&to).address()?])?;
                    let args = (step.value, &table, also_reads(from), also_writes(to));
                    // SAFETY: there is a thread for each element of both, and both are declared.
                    unsafe { queues[0].launch(mixer, mix_dims(from.len()), args) }
                }
                _ => mix(queues[0], &self.mixer, step.value, from, to),
            },
            Kind::WideFill => {
                queues[0].fill(to.cast()?, [0, 1, 2, 3].map(|word| step.value + word))
            }
            Kind::LongDetour => {
                let copy_of = |queue: &_, from: View<'_, u32>| {
                    // SAFETY: the copy writes it whole.
                    let mut copy = unsafe { Enqueue::uninit(queue, from.len())? };
                    Enqueue::copy(queue, &mut copy, from).map(|()| copy)
                };
                let mut copy = copy_of(queues[0], from)?;
                for queue in [queues[1], queues[0]] {
                    copy = copy_of(queue, (&copy).into())?;
                }
                let mut double = queues[1].zeros(2 * from.len())?;
                mix(
                    queues[1],
                    &self.mixer,
                    0,
                    &copy,
                    double.view_mut(from.len()..)?,
                )?;
                drop(copy);
                mix(
                    queues[0],
                    &self.mixer,
                    step.value,
                    double.view(from.len()..)?,
                    to,
                )
            }
            Kind::Copy => queues[0].copy(to, from),
            Kind::Fill => queues[0].fill(to, step.value),
            Kind::Detour => {
                let mut temporary = queues[0].zeros(from.len())?;
                mix(queues[0], &self.mixer, 0, from, &mut temporary)?;
                mix(queues[1], &self.mixer, step.value, &temporary, to)
            }
        }
    }

    fn run(
        &self,
        random: &mut Random,
        step: &Step,
        from: &Pair,
        to: &mut Pair,
    ) -> kiln::Result<()> {
        let streams = [(); 2].map(|()| &self.streams[random.below(STREAMS)]);
        model(step, from, to);
        match random.below(12) {
            0 => streams[0]
                .replay(&mut streams[1].record(|rec| self.enqueue([rec; 2], step, from, to))?),
            1 => self
                .enqueue(streams, step, from, to)
                .and_then(|()| self.check(random, to)),
            _ => self.enqueue(streams, step, from, to),
        }
    }

    fn check(&self, random: &mut Random, pair: &Pair) -> kiln::Result<()> {
        let stream = &self.streams[random.below(STREAMS)];
        assert!(
            stream.download(&pair.0)? == pair.1,
            "the device and the model differ"
        );
        Ok(())
    }
}

fn model(step: &Step, from: &Pair, to: &mut Pair) {
    let cells = to.1[step.to.1.clone()]
        .iter_mut()
        .zip(&from.1[step.from.1.clone()]);
    for (index, (to, &from)) in cells.enumerate() {
        *to = match step.kind {
            Kind::Mix | Kind::Detour | Kind::LongDetour | Kind::Table => to
                .wrapping_mul(31)
                .wrapping_add(from)
                .wrapping_add(step.value),
            Kind::Copy => from,
            Kind::Fill => step.value,
            Kind::WideFill => step.value + index as u32 % 4,
        };
    }
}

fn ends<'a>(pairs: &'a mut [Pair], step: &Step) -> [&'a mut Pair; 2] {
    pairs.get_disjoint_mut([step.from.0, step.to.0]).unwrap()
}

fn programs_over_several_streams_equal_the_model(device: &Device) -> Outcome {
    let world = World::new(device)?;
    for seed in 0..world.seeds {
        let (mut random, mut pairs) = (Random(seed), world.pairs()?);
        for _ in 0..150 {
            let step = world.step(&mut random);
            let [from, to] = ends(&mut pairs, &step);
            world.run(&mut random, &step, from, to)?;
        }
        pairs
            .iter()
            .try_for_each(|pair| world.check(&mut random, pair))?;
    }
    Ok(())
}

/// The locks only stand for Rust's borrows. They are gone long before the work has run.
fn programs_over_several_threads_equal_the_model(device: &Device) -> Outcome {
    needs_threads!(device);
    let world = World::new(device)?;
    // A race in a GPU's driver shows only now and then.
    let is_gpu = device.info().kind == kiln::DeviceKind::Gpu;
    for seed in 0..if is_gpu { 40 } else { world.seeds / 2 } {
        let pairs: Vec<_> = world.pairs()?.into_iter().map(RwLock::new).collect();
        let work = |mut random: Random| {
            for _ in 0..100 {
                let step = world.step(&mut random);
                let early = (step.from.0 < step.to.0).then(|| pairs[step.from.0].read().unwrap());
                let mut to = pairs[step.to.0].write().unwrap();
                let from = early.unwrap_or_else(|| pairs[step.from.0].read().unwrap());
                world.run(&mut random, &step, &from, &mut to).unwrap();
            }
        };
        std::thread::scope(|scope| {
            (0..4).for_each(|thread| _ = scope.spawn(move || work(Random(seed * 4 + thread))))
        });
        pairs
            .iter()
            .try_for_each(|pair| world.check(&mut Random(seed), &pair.read().unwrap()))?;
    }
    Ok(())
}

fn programs_give_the_same_bits_run_directly_and_replayed(device: &Device) -> Outcome {
    let world = World::new(device)?;
    let (stream, mut replayed) = (&world.streams[0], world.pairs()?);
    let (mut graph, mut direct) = (stream.record(|_| Ok(()))?, world.pairs()?);
    for seed in 0..world.seeds {
        let mut random = Random(1000 + seed);
        let mut steps: Vec<_> = (0..60).map(|_| world.step(&mut random)).collect();
        // The second round keeps the shape, so it is patched into the graph.
        for _ in 0..2 {
            steps
                .iter_mut()
                .for_each(|step| step.value = random.below(1 << 30) as u32);
            stream.record_into(&mut graph, |rec| {
                steps.iter().try_for_each(|step| {
                    let [from, to] = ends(&mut replayed, step);
                    world.enqueue([rec; 2], step, from, to)
                })
            })?;
            for replayer in &world.streams[1..3] {
                replayer.replay(&mut graph)?;
                for step in &steps {
                    let [from, to] = ends(&mut direct, step);
                    model(step, from, to);
                    world.enqueue([stream; 2], step, from, to)?;
                }
            }
            for (direct, replayed) in direct.iter().zip(&replayed) {
                world.check(&mut random, direct)?;
                assert!(stream.download(&replayed.0)? == direct.1, "seed {seed}");
            }
        }
    }
    Ok(())
}
