//! One machine's part of a space.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::data::mix;
use crate::error::{Error, Result, refuse};
use crate::space::{Point, Space};

/// Part `I` of `N` of a search, counted from 0. It parses from `I/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Shard {
    index: u32,
    count: u32,
}

impl<'de> Deserialize<'de> for Shard {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Unchecked {
            index: u32,
            count: u32,
        }
        let Unchecked { index, count } = Unchecked::deserialize(from)?;
        Self::new(index, count)
            .ok_or_else(|| de::Error::custom(format!("there is no shard {index} of {count}")))
    }
}

impl Shard {
    /// The whole search.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// The part that Slurm or an MPI launcher gave this process, if it is one of several.
    pub fn from_env() -> Option<Self> {
        Self::from_variables(|name| std::env::var(name).ok()?.parse().ok())
    }

    /// This process's number among those of its launcher on this machine.
    pub(crate) fn local_rank() -> Option<usize> {
        let names = [
            "OMPI_COMM_WORLD_LOCAL_RANK",
            "MPI_LOCALRANKID",
            "SLURM_LOCALID",
        ];
        names
            .into_iter()
            .find_map(|name| std::env::var(name).ok()?.parse().ok())
    }

    pub(super) fn from_variables(get: impl Fn(&str) -> Option<u32>) -> Option<Self> {
        // SLURM_NTASKS is set in a batch script too, which is one process. Only srun makes a step.
        let launchers = [
            ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
            ("PMI_RANK", "PMI_SIZE"),
            ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
        ];
        let task = launchers
            .into_iter()
            .find_map(|(rank, size)| Self::new(get(rank)?, get(size)?));
        let array_job = || {
            let offset = get("SLURM_ARRAY_TASK_ID")?.checked_sub(get("SLURM_ARRAY_TASK_MIN")?)?;
            let index = offset.checked_div(get("SLURM_ARRAY_TASK_STEP").unwrap_or(1))?;
            // An array with gaps has fewer tasks than numbers. `merge` then names the missing parts.
            let last = get("SLURM_ARRAY_TASK_MAX")?.checked_sub(get("SLURM_ARRAY_TASK_MIN")?)?;
            Self::new(index, last / get("SLURM_ARRAY_TASK_STEP").unwrap_or(1) + 1)
        };
        let (inner, outer) = (
            task.unwrap_or(Self::WHOLE),
            array_job().unwrap_or(Self::WHOLE),
        );
        let count = outer
            .count
            .checked_mul(inner.count)
            .filter(|&count| count > 1)?;
        Self::new(outer.index * inner.count + inner.index, count)
    }

    /// Part `index` of `count`, if there is such a part.
    pub fn new(index: u32, count: u32) -> Option<Self> {
        (index < count).then_some(Self { index, count })
    }

    /// Which part this is, from 0.
    pub fn index(self) -> u32 {
        self.index
    }

    /// How many parts there are.
    pub fn count(self) -> u32 {
        self.count
    }

    /// This part's share of a budget.
    pub(crate) fn share(self, total: usize) -> usize {
        let count = self.count as usize;
        total / count + usize::from((self.index as usize) < total % count)
    }

    pub(crate) fn holds(self, space: &Space, point: Point) -> bool {
        let count = u64::from(self.count);
        // Each run of `count` listed points is dealt out from another start, so that the parts
        // are equal in size and no part gets just one value of the last parameter.
        let turn = match &space.listed {
            Some(listed) => {
                let place = listed.partition_point(|&other| other < point) as u64;
                place + mix(place / count) % count
            }
            None => mix(point as u64 ^ mix((point >> 64) as u64)),
        };
        turn % count == u64::from(self.index)
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split_once('/');
        match parts.and_then(|(index, count)| Self::new(index.parse().ok()?, count.parse().ok()?)) {
            Some(shard) => Ok(shard),
            None => refuse!("expected I/N, with I from 0 to N - 1"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
