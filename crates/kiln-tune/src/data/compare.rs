//! Compares an output with what it should be.

use kiln::signature::Scalar;
use serde::{Deserialize, Serialize};

use super::number::{is_float, load_float, load_int, show};
use super::{Layout, npy};

/// A number passes when `|found - expected| <= atol + rtol * |expected|`, as in NumPy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
    /// A limit on the sum of all differences, in place of the other two.
    pub total: Option<f64>,
}

impl Tolerance {
    /// `rtol` and `atol`. The defaults allow for another order of summation in the less precise of
    /// the two types. Integers that a kernel gives must be exact.
    fn limits(self, found: Scalar, expected: Scalar) -> (f64, f64) {
        let defaults = [
            (Scalar::Bf16, (2e-2, 1e-3)),
            (Scalar::F16, (2e-3, 1e-4)),
            (Scalar::F32, (1e-4, 1e-6)),
            (Scalar::F64, (1e-9, 1e-12)),
        ];
        let applies =
            |(scalar, _): &(Scalar, _)| is_float(found) && [found, expected].contains(scalar);
        let (rtol, atol) = defaults
            .into_iter()
            .find(applies)
            .map_or((0.0, 0.0), |(_, limits)| limits);
        (self.rtol.unwrap_or(rtol), self.atol.unwrap_or(atol))
    }
}

/// An array's numbers, as rows that each have them at the same places. Padding is left out.
pub struct Numbers<'a> {
    layout: &'a Layout,
    data: &'a [u8],
    row_bytes: usize,
    /// The offset and kind of each number in a row.
    places: Vec<(usize, Scalar)>,
}

impl<'a> Numbers<'a> {
    fn plain((layout, data): (&'a Layout, &'a [u8])) -> Self {
        let (row_bytes, places) = (layout.unit().size(), vec![(0, layout.unit())]);
        Self {
            layout,
            data,
            row_bytes,
            places,
        }
    }

    /// An output and its reference, each read so that their numbers correspond. `vectors` is how
    /// many vectors of three the output has, if its type is OpenCL's with a lane of padding.
    pub fn pair(sides: [(&'a Layout, &'a [u8]); 2], vectors: Option<usize>) -> [Self; 2] {
        let records = sides.map(|(layout, _)| npy::fields(&layout.dtype));
        // A struct that kiln made is only bytes, but the other side may say what its fields are.
        let either = records.iter().flatten().next();
        [0, 1].map(|side| {
            let (mut numbers, layout) = (Self::plain(sides[side]), sides[side].0);
            let record = records[side].as_ref().or(either);
            match (layout.scalar, record) {
                (Some(scalar), _) if vectors.is_some_and(|count| layout.len() == 4 * count) => {
                    numbers.row_bytes *= 4;
                    numbers.places =
                        Vec::from_iter((0..3).map(|lane| (lane * scalar.size(), scalar)));
                }
                (None, Some((size, places))) if layout.bytes.is_multiple_of(*size) => {
                    (numbers.row_bytes, numbers.places) = (*size, places.clone());
                }
                _ => {}
            }
            numbers
        })
    }

    pub fn len(&self) -> usize {
        self.data.len() / self.row_bytes * self.places.len()
    }

    /// Each number's offset, kind and bytes.
    fn iter(&self) -> impl Iterator<Item = (usize, Scalar, &'a [u8])> {
        let (data, rows) = (self.data, (0..self.data.len()).step_by(self.row_bytes));
        rows.flat_map(move |row| {
            let number = move |&(at, scalar): &(usize, Scalar)| {
                (row + at, scalar, &data[row + at..][..scalar.size()])
            };
            self.places.iter().map(number)
        })
    }

    pub fn are_all_nan(&self) -> bool {
        let is_nan = |(_, scalar, bytes)| load_float(scalar, bytes).is_nan();
        self.len() > 0 && self.iter().all(is_nan)
    }

    /// The coordinates of the element that holds a byte.
    fn position(&self, offset: usize) -> Vec<u64> {
        let mut position = self.layout.shape.clone();
        let mut rest =
            offset as u64 / (self.layout.bytes as u64 / position.iter().product::<u64>());
        for length in position.iter_mut().rev() {
            (*length, rest) = (rest % *length, rest / *length);
        }
        position
    }
}

/// For each pair of numbers, how far apart they are, and whether that is too far.
fn differences(
    [found, expected]: &[Numbers; 2],
    tolerance: Tolerance,
) -> impl Iterator<Item = (f64, bool)> {
    let pairs = found.iter().zip(expected.iter());
    pairs.map(move |((_, ours, found), (_, theirs, expected))| {
        if ours == theirs && found == expected {
            return (0.0, false);
        }
        let (a, b) = (load_float(ours, found), load_float(theirs, expected));
        let difference = match () {
            () if !is_float(ours) && !is_float(theirs) => {
                load_int(ours, found).abs_diff(load_int(theirs, expected)) as f64
            }
            () if a == b || (a.is_nan() && b.is_nan()) => return (0.0, false),
            () if a.is_finite() && b.is_finite() => (a - b).abs(),
            () => return (f64::INFINITY, true),
        };
        let (rtol, atol) = tolerance.limits(ours, theirs);
        (difference, difference > atol + rtol * b.abs())
    })
}

fn are_identical([found, expected]: &[Numbers; 2]) -> bool {
    found.places == expected.places && found.data == expected.data
}

/// Whether [`compare`] would succeed. This stops at the first number that is wrong.
pub fn agree(pair: &[Numbers; 2], tolerance: Tolerance) -> bool {
    let mut total = 0.0;
    let passes = |(difference, is_wrong): (f64, bool)| {
        total += difference;
        tolerance.total.map_or(!is_wrong, |limit| total <= limit)
    };
    are_identical(pair)
        || (pair[0].len() == pair[1].len() && differences(pair, tolerance).all(passes))
}

/// Gives the largest difference between an output and its reference, or says how the two differ.
pub fn compare(pair: &[Numbers; 2], tolerance: Tolerance) -> Result<f64, String> {
    let [found, expected] = pair;
    let (count, wanted) = (found.len(), expected.len());
    if count != wanted {
        return Err(format!(
            "it has {count} values, but the reference has {wanted}"
        ));
    }
    if are_identical(pair) {
        return Ok(0.0);
    }
    let (mut wrong, mut first_wrong, mut largest, mut total) = (0, None, 0.0f64, 0.0);
    for (index, (difference, is_wrong)) in differences(pair, tolerance).enumerate() {
        largest = largest.max(difference);
        total += difference;
        if is_wrong {
            wrong += 1;
            first_wrong.get_or_insert(index);
        }
    }
    let first_wrong = first_wrong.and_then(|index| found.iter().zip(expected.iter()).nth(index));
    match (tolerance.total, first_wrong) {
        (Some(limit), _) if total > limit => Err(format!(
            "its differences add up to {total:.3e}, over the limit of {limit:e}"
        )),
        (None, Some(((offset, ours, number), (_, theirs, right)))) => {
            let (rtol, atol) = tolerance.limits(ours, theirs);
            Err(format!(
                "{wrong} of {count} values differ by more than rtol {rtol:e} and atol {atol:e}; \
                 the first is at {:?}: {} where {} was expected",
                found.position(offset),
                show(ours, number),
                show(theirs, right),
            ))
        }
        _ => Ok(largest),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(found: (&Layout, &[u8]), expected: (&Layout, &[u8])) -> Result<f64, String> {
        let pair = Numbers::pair([found, expected], None);
        let verdict = compare(&pair, Tolerance::default());
        assert_eq!(agree(&pair, Tolerance::default()), verdict.is_ok());
        verdict
    }

    fn floats(found: [f32; 4], expected: [f64; 4]) -> Result<f64, String> {
        let layout = |scalar| Layout::numbers(scalar, vec![2, 2]).unwrap();
        verdict(
            (&layout(Scalar::F32), bytemuck::bytes_of(&found)),
            (&layout(Scalar::F64), bytemuck::bytes_of(&expected)),
        )
    }

    #[test]
    fn rounding_passes_and_the_first_wrong_value_is_named() {
        assert!(floats([0.1, 0.2, 0.0, 1e9], [0.1, 0.2, 1e-7, 1e9 + 1.0]).is_ok());
        let message = floats([1.0, 2.0, 3.5, 0.0], [1.0, 2.0, 3.0, 4.0]).unwrap_err();
        assert!(
            message.contains("2 of 4") && message.contains("[1, 0]: 3.5 where 3.0"),
            "{message}"
        );
    }

    #[test]
    fn nan_and_infinity_match_only_themselves() {
        assert!(floats([f32::NAN; 4], [f64::NAN; 4]).is_ok());
        assert!(floats([f32::NAN; 4], [1.0; 4]).is_err());
        assert!(floats([1.0; 4], [f64::INFINITY; 4]).is_err());
    }

    #[test]
    fn large_integers_compare_exactly() {
        let layout = Layout::numbers(Scalar::U64, vec![1]).unwrap();
        let (a, b) = (u64::MAX.to_le_bytes(), (u64::MAX - 1).to_le_bytes());
        assert!(verdict((&layout, &a), (&layout, &b)).is_err());
    }

    #[test]
    fn records_are_compared_field_by_field_without_their_padding() {
        let dtype = "[('tag', '|u1'), ('', '|V3'), ('x', '<f4')]";
        let records = Layout::new(None, dtype.into(), 8, vec![1]).unwrap();
        let structs = Layout::structs(8, 1).unwrap();
        let record = |head: [u8; 4], x: f32| [head, x.to_le_bytes()].concat();
        let right = record([1, 0, 0, 0], 1.0);
        let check = |found: Vec<u8>| verdict((&structs, &found), (&records, &right));
        assert!(check(record([1, 9, 9, 9], 1.000_001)).is_ok());
        assert!(check(record([2, 0, 0, 0], 1.0)).is_err());
        assert!(
            check(record([1, 0, 0, 0], 1.5))
                .unwrap_err()
                .contains("1.5 where 1.0")
        );
    }
}
