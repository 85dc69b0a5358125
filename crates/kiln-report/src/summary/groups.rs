//! Records, counted by their kind, name and geometry.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kiln::profile::{Kind, Record};

use super::measure::Histogram;
use super::{Row, Shape};
use crate::text;

/// Further names of a kind, as from a range for each step, are counted together.
const NAME_LIMIT: usize = 20_000;
/// Each kernel's further geometries are counted together, once all kernels have this many.
const GEOMETRY_LIMIT: usize = 20_000;

/// A grid, a block and bytes of dynamic shared memory.
type Geometry = (Option<[u32; 3]>, Option<[u32; 3]>, Option<u32>);

#[derive(Debug, Default)]
pub struct Groups {
    /// Indices into `groups`. Fills are under [`Kind::Copy`].
    numbers: BTreeMap<Kind, HashMap<Arc<str>, u32>>,
    groups: Vec<Group>,
    geometries: usize,
}

/// The records of one kind and one mangled name.
#[derive(Debug, Default)]
struct Group {
    name: Arc<str>,
    count: u64,
    bytes: Option<u64>,
    /// For each geometry, how many of the group's records came before its first, and its times.
    launches: BTreeMap<Geometry, (u64, Histogram)>,
}

fn sum(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).reduce(u64::saturating_add)
}

impl Groups {
    /// Counts a record, and returns the number of its group.
    pub fn add(&mut self, record: &Record) -> u32 {
        let kind = match record.kind {
            Kind::Fill => Kind::Copy,
            kind => kind,
        };
        let numbers = self.numbers.entry(kind).or_default();
        let name = match numbers.len() < NAME_LIMIT || numbers.contains_key(&record.name) {
            true => record.name.clone(),
            false => "(other names)".into(),
        };
        let number = *numbers.entry(name).or_insert_with_key(|name| {
            self.groups.push(Group {
                name: name.clone(),
                ..Group::default()
            });
            self.groups.len() as u32 - 1
        });

        let group = &mut self.groups[number as usize];
        let mut geometry = (record.grid, record.block, record.dynamic_shared);
        if geometry != Geometry::default() && !group.launches.contains_key(&geometry) {
            match self.geometries < GEOMETRY_LIMIT {
                true => self.geometries += 1,
                false => geometry = Geometry::default(),
            }
        }
        let first = || (group.count, Histogram::default());
        let (_, durations) = group.launches.entry(geometry).or_insert_with(first);
        durations.add(record.duration);
        group.count += 1;
        group.bytes = sum(group.bytes, record.bytes);
        number
    }

    /// A group's name, demangled.
    pub fn name(&self, number: u32) -> String {
        text::demangle(&self.groups[number as usize].name)
    }

    /// The rows of one kind. Groups whose names demangle alike share a row.
    pub fn rows(&self, kind: Kind, device_times: &HashMap<u32, u64>) -> Vec<Row> {
        let mut by_name = BTreeMap::<String, Vec<u32>>::new();
        for &number in self
            .numbers
            .get(&kind)
            .into_iter()
            .flat_map(HashMap::values)
        {
            by_name.entry(self.name(number)).or_default().push(number);
        }
        let rows = by_name.into_iter().map(|(name, mut numbers)| {
            numbers.sort();
            let times = numbers
                .iter()
                .map(|number| device_times.get(number).copied());
            let mut row = self.row(name, &numbers);
            row.device_ns = times.fold(None, sum);
            row
        });
        let mut rows: Vec<_> = rows.collect();
        let whole: f64 = rows.iter().map(|row| row.total_ns as f64).sum();
        let share = |time| time as f64 / whole.max(1.0);
        for row in &mut rows {
            row.share = share(row.total_ns);
            for shape in &mut row.shapes {
                shape.share = share(shape.total_ns);
            }
        }
        rows.sort_by_key(|row| Reverse(row.total_ns));
        rows
    }

    /// A row that lacks its shares and its device time.
    fn row(&self, name: String, numbers: &[u32]) -> Row {
        let (mut all, mut bytes) = (Histogram::default(), None);
        let mut launches = BTreeMap::<Geometry, (u64, Histogram)>::new();
        for group in numbers.iter().map(|&number| &self.groups[number as usize]) {
            bytes = sum(bytes, group.bytes);
            for (geometry, (earlier, durations)) in &group.launches {
                let merged = launches.entry(*geometry);
                merged
                    .or_insert((*earlier, Histogram::default()))
                    .1
                    .merge(durations);
                all.merge(durations);
            }
        }
        if launches
            .keys()
            .all(|geometry| *geometry == Geometry::default())
        {
            launches.clear();
        }
        let shapes = launches
            .into_iter()
            .map(|(geometry, (earlier_calls, durations))| Shape {
                grid: geometry.0,
                block: geometry.1,
                dynamic_shared: geometry.2,
                earlier_calls,
                calls: durations.count,
                total_ns: durations.total,
                share: 0.0,
                median_ns: durations.percentile(50),
                p95_ns: durations.percentile(95),
            });
        let mut shapes: Vec<_> = shapes.collect();
        shapes.sort_by_key(|shape| Reverse(shape.total_ns));
        Row {
            name,
            calls: all.count,
            total_ns: all.total,
            share: 0.0,
            median_ns: all.percentile(50),
            p95_ns: all.percentile(95),
            bytes,
            device_ns: None,
            shapes,
        }
    }
}
