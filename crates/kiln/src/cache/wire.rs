//! The byte layout of bundles and cache entries.
//!
//! Numbers are LEB128. A list is its length and its items, a struct is its fields in order, and an
//! enum is its tag and its fields. Bundles must open for ever: never change a tag or a field list
//! here without a new bundle version that keeps the old reader.

use std::collections::BTreeMap;
use std::path::PathBuf;

pub(crate) trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(input: &mut &[u8]) -> Option<Self>;

    fn put_all(items: &[Self], out: &mut Vec<u8>) {
        items.iter().for_each(|item| item.put(out));
    }

    fn take_all(count: usize, input: &mut &[u8]) -> Option<Vec<Self>> {
        (0..count).map(|_| Self::take(input)).collect()
    }

    fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.put(&mut out);
        out
    }

    fn decode(mut bytes: &[u8]) -> Option<Self> {
        Self::take(&mut bytes).filter(|_| bytes.is_empty())
    }
}

/// Fields that are not listed are not stored, and come back as `$rest`'s.
macro_rules! wire_struct {
    ($name:ty { $($field:ident),* $(, ..$rest:expr)? }) => {
        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Wire::take(input)?,)* $(..$rest)? })
            }
        }
    };
}

macro_rules! wire_enum {
    ($name:ty { $($tag:literal => $variant:ident $(($($item:ident),*))? $({$($field:ident),*})?),* $(,)? }) => {
        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant $(($($item),*))? $({$($field),*})? => {
                        out.push($tag);
                        $($($item.put(out);)*)?
                        $($($field.put(out);)*)?
                    })*
                }
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                match u8::take(input)? {
                    $($tag => {
                        $($(let $item = Wire::take(input)?;)*)?
                        $($(let $field = Wire::take(input)?;)*)?
                        Some(Self::$variant $(($($item),*))? $({$($field),*})?)
                    })*
                    _ => None,
                }
            }
        }
    };
}
pub(crate) use {wire_enum, wire_struct};

/// Stores a type as another, through a conversion each way.
macro_rules! wire_as {
    ($name:ty, $stored:ty, $to:expr, $from:expr) => {
        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                let to: fn(&Self) -> $stored = $to;
                to(self).put(out);
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                let from: fn($stored) -> Option<Self> = $from;
                from(Wire::take(input)?)
            }
        }
    };
}
pub(crate) use wire_as;

impl Wire for u8 {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(*self);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().copied()
    }

    fn put_all(items: &[Self], out: &mut Vec<u8>) {
        out.extend_from_slice(items);
    }

    fn take_all(count: usize, input: &mut &[u8]) -> Option<Vec<Self>> {
        input.split_off(..count).map(Vec::from)
    }
}

impl Wire for usize {
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let mut value = 0;
        for shift in (0..Self::BITS).step_by(7) {
            let byte = u8::take(input)?;
            value |= Self::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        T::put_all(self, out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        T::take_all(usize::take(input)?, input)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        T::put_all(self.as_slice(), out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(if bool::take(input)? {
            Some(T::take(input)?)
        } else {
            None
        })
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some((A::take(input)?, B::take(input)?))
    }
}

impl<K: Wire + Ord + Clone, V: Wire + Clone> Wire for BTreeMap<K, V> {
    fn put(&self, out: &mut Vec<u8>) {
        Vec::from_iter(self.clone()).put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Vec::take(input).map(Self::from_iter)
    }
}

wire_as!(bool, u8, |&flag| flag.into(), |byte| Some(byte != 0));
wire_as!(u32, usize, |&number| number as usize, |number| number
    .try_into()
    .ok());
wire_as!(String, Vec<u8>, |text| text.clone().into(), |bytes| {
    String::from_utf8(bytes).ok()
});
#[cfg(unix)]
wire_as!(
    PathBuf,
    Vec<u8>,
    |path| path.as_os_str().as_encoded_bytes().into(),
    |bytes| Some(<std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into())
);
// A path that is not Unicode does not read back, which is a miss.
#[cfg(not(unix))]
wire_as!(
    PathBuf,
    Vec<u8>,
    |path| path.as_os_str().as_encoded_bytes().into(),
    |bytes| String::from_utf8(bytes).ok().map(PathBuf::from)
);
