//! A launch's geometry: as a job's expressions, as numbers, and as kiln's [`Dims`].

use kiln::Dims;
use serde_json::{Value as Json, json};

use crate::error::{Error, Result, refuse};
use crate::expr::{Expr, Scope, Value};

/// What a launch's size counts.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "tuner", derive(serde::Serialize, serde::Deserialize))]
pub enum Extent {
    /// Blocks.
    Grid,
    /// Threads, exactly.
    Global,
    /// Threads, rounded up to whole blocks.
    Cover,
}

impl Extent {
    /// The job key that gives such a size.
    pub fn key(self) -> &'static str {
        match self {
            Self::Grid => "grid",
            Self::Global => "global",
            Self::Cover => "cover",
        }
    }

    pub fn dims(self, size: &[usize], block: Option<&[usize]>, shared_bytes: usize) -> Dims {
        let dims = match self {
            Self::Grid => Dims::grid(extent(size)),
            Self::Global => Dims::global(extent(size)),
            Self::Cover => Dims::covering(extent(size)),
        };
        block
            .map_or(dims, |block| dims.block(extent(block)))
            .shared_bytes(shared_bytes)
    }
}

/// Adds the ways of launching that only CUDA has.
pub fn with_modes(dims: Dims, cluster: Option<&[usize]>, is_cooperative: bool) -> Dims {
    let dims = cluster.map_or(dims, |blocks| dims.cluster(extent(blocks)));
    match is_cooperative {
        true => dims.cooperative(),
        false => dims,
    }
}

fn extent(sizes: &[usize]) -> kiln::launch::Extent {
    match *sizes {
        [] => 1.into(),
        [x] => x.into(),
        [x, y] => [x, y].into(),
        [x, y, z, ..] => [x, y, z].into(),
    }
}

/// Reads a size of one to three dimensions.
pub fn axes(value: Value) -> Result<Vec<usize>> {
    let sizes = value.into_items();
    if !(1..=3).contains(&sizes.len()) {
        refuse!("expected 1 to 3 sizes, but found {}", sizes.len());
    }
    sizes.iter().map(Value::count).collect()
}

/// What a results file keeps of a geometry: the job's expressions, so that they can be evaluated
/// for another size, and the values that they were tuned with.
pub fn to_stored(
    size: &Option<(Extent, Expr)>,
    [block, shared_bytes]: [&Option<Expr>; 2],
    (problem, parameters): (&Scope, &Scope),
) -> Json {
    let text = |expr: &Option<Expr>| expr.as_ref().map(Expr::to_string);
    let pairs = |scope: &Scope| {
        Json::from_iter((scope.iter()).map(|(name, value)| json!([name, value.to_string()])))
    };
    let mut stored = json!({
        "block": text(block),
        "shared_bytes": text(shared_bytes),
        "problem": pairs(problem),
        "parameters": pairs(parameters),
    });
    if let Some((extent, size)) = size {
        stored[extent.key()] = size.to_string().into();
    }
    stored
}

/// Evaluates what [`to_stored`] wrote, with `sizes` in place of the problem's numbers.
pub fn from_stored(stored: &Json, sizes: &[usize]) -> Result<Dims> {
    let (mut scope, mut sizes) = (Vec::new(), sizes.iter());
    for key in ["problem", "parameters"] {
        for pair in stored[key].as_array().into_iter().flatten() {
            let [name, value] = [0, 1].map(|at| pair[at].as_str().unwrap_or_default());
            let mut value = Expr::parse(value)?.eval(&[])?;
            let items = match &mut value {
                _ if key != "problem" => &mut [],
                Value::List(items) => &mut items[..],
                one => std::slice::from_mut(one),
            };
            for (item, &size) in
                (items.iter_mut().filter(|item| item.float().is_ok())).zip(&mut sizes)
            {
                // A number such as 0.5 cannot be given as a size, so it stays as it was tuned.
                if item.count().is_ok() {
                    *item = Value::Int(size as i128);
                }
            }
            scope.push((name.to_owned(), value));
        }
    }
    let eval = |key: &str| {
        let value = stored[key]
            .as_str()
            .map(|text| Expr::parse(text)?.eval(&scope));
        value.transpose()
    };
    let block = eval("block")?.map(axes).transpose()?;
    let shared_bytes = eval("shared_bytes")?.map_or(Ok(0), |bytes| bytes.count())?;
    for extent in [Extent::Grid, Extent::Global, Extent::Cover] {
        if let Some(size) = eval(extent.key())? {
            let dims = extent.dims(&axes(size)?, block.as_deref(), shared_bytes);
            let cluster = eval("cluster")?.map(axes).transpose()?;
            return Ok(with_modes(
                dims,
                cluster.as_deref(),
                stored["cooperative"] == true,
            ));
        }
    }
    Err(Error::input(
        "these results are from a kiln that did not store the launch's size; run `kiln tune` again",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_geometry_follows_the_sizes_that_are_asked_for() {
        let expr = |text| Expr::parse(text).ok();
        let scope = |pairs: &[(&str, &'static str)]| {
            let value = |text| expr(text).unwrap().eval(&[]).unwrap();
            Vec::from_iter(pairs.iter().map(|&(name, text)| (name.into(), value(text))))
        };
        let stored = to_stored(
            &Some(Extent::Grid).zip(expr("shape[1] // TILE, shape[0], batch")),
            [
                &expr("TILE, 2"),
                &expr("4 * batch * TILE if T == 'float' else 0"),
            ],
            (
                &scope(&[("shape", "[64, 128]"), ("mode", "'fast'"), ("batch", "1")]),
                &scope(&[("TILE", "16"), ("T", "'float'")]),
            ),
        );
        let expected = Dims::grid([32, 10, 3]).block([16, 2]).shared_bytes(192);
        assert_eq!(from_stored(&stored, &[10, 512, 3]).unwrap(), expected);
        let old = from_stored(&Json::Null, &[1]).unwrap_err();
        assert!(old.to_string().contains("run `kiln tune` again"), "{old}");
    }
}
