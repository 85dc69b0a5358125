//! `printf` reads as many values as its format says, so the format must be known.

use super::flat::{Flat, Refusable, Role};
use super::flow::Flow;

/// Gives the `check` before each `vprintf` the size of its values.
pub(super) fn check_arguments(flat: &mut Flat, flow: &Flow) -> Refusable<()> {
    for index in flow.statements() {
        let Some(call) = flat
            .instruction(index)
            .filter(|own| own.name() == "vprintf")
        else {
            continue;
        };
        let place = flat.notes[index].0;
        let format = flow.text_at(flat, &call.operands[1]);
        let format = format.ok_or((
            place,
            "it gives `printf` a format that is no literal".into(),
        ))?;
        let (bytes, align) = values_of(&format).map_err(|conversion| {
            (
                place,
                format!("`printf`'s `{conversion}` cannot be checked"),
            )
        })?;
        if let Role::Check(access) = &mut flat.notes[index - 1].1 {
            (access.bytes, access.align) = (bytes, align);
        }
    }
    Ok(())
}

/// The size and alignment of the values that a format takes, or else a conversion that is not known to take a number.
fn values_of(mut format: &str) -> Result<(u64, u64), String> {
    let (mut bytes, mut align) = (0u64, 1);
    while let Some((_, conversion)) = format.split_once('%') {
        let flagged = conversion.trim_start_matches(['#', ' ', '0', '+', '-']);
        let digits = |letter: char| letter.is_ascii_digit();
        let widened = flagged.trim_start_matches(digits);
        let rest = widened
            .strip_prefix('.')
            .map_or(widened, |precision| precision.trim_start_matches(digits));
        let (size, len) = match rest.as_bytes() {
            [b'%', ..] if rest.len() == conversion.len() => (0, 1),
            [b'c' | b'd' | b'i' | b'o' | b'u' | b'x' | b'X', ..] => (4, 1),
            [b'h', b'd' | b'i' | b'o' | b'u' | b'x' | b'X', ..] => (4, 2),
            [b'p' | b'e' | b'E' | b'f' | b'g' | b'G' | b'a' | b'A', ..] => (8, 1),
            [
                b'l',
                b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'e' | b'E' | b'f' | b'g' | b'G',
                ..,
            ] => (8, 2),
            [b'l', b'l', b'd' | b'i' | b'o' | b'u' | b'x' | b'X', ..] => (8, 3),
            _ => {
                let letter = rest.chars().take(1).collect::<String>();
                return Err(format!(
                    "%{}{letter}",
                    &conversion[..conversion.len() - rest.len()]
                ));
            }
        };
        (bytes, align) = (bytes.next_multiple_of(size.max(1)) + size, align.max(size));
        format = &rest[len..];
    }
    Ok((bytes, align))
}

#[cfg(test)]
mod tests {
    use super::values_of;

    #[test]
    fn each_value_is_counted_with_its_padding() {
        assert_eq!(values_of("100%% done"), Ok((0, 1)));
        assert_eq!(values_of("%d %-8.3f %c%llu"), Ok((32, 8)));
        assert_eq!(values_of("%hu%04x"), Ok((8, 4)));
        for (format, conversion) in [
            ("%d %10s", "%10s"),
            ("%n", "%n"),
            ("%*d", "%*"),
            ("%5%", "%5%"),
            ("é%", "%"),
        ] {
            assert_eq!(values_of(format), Err(conversion.into()));
        }
    }
}
