//! How each type of field is written and read.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};

const MAX_TEXT_LENGTH: usize = 8192;
const MAX_LIST_LENGTH: usize = 64;

/// What was wrong with the bytes.
pub type Malformed = &'static str;

/// Reading from empty input gives zero or empty, which is how a field added later looks in an older peer's message.
pub trait Field: Sized {
    fn put(&self, out: &mut BytesMut);
    fn get(input: &mut Bytes) -> Result<Self, Malformed>;

    /// The heap memory that the value owns.
    fn heap_bytes(&self) -> usize {
        0
    }
}

/// The number at the start of `input` and its length in bytes, or `None` if it is not all there.
pub(crate) fn peek_uint(input: &[u8]) -> Result<Option<(u64, usize)>, Malformed> {
    let mut value = 0;
    for (index, &byte) in input.iter().enumerate() {
        if index == 9 && byte > 1 {
            return Err("a number is too large");
        }
        value |= u64::from(byte & 0x7F) << (7 * index);
        if byte < 0x80 {
            return Ok(Some((value, index + 1)));
        }
    }
    Ok(None)
}

impl Field for u64 {
    fn put(&self, out: &mut BytesMut) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.put_u8(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.put_u8(rest as u8);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        if input.is_empty() {
            return Ok(0);
        }
        let (value, length) = peek_uint(input)?.ok_or("a number is cut off")?;
        input.advance(length);
        Ok(value)
    }
}

impl Field for u32 {
    fn put(&self, out: &mut BytesMut) {
        u64::from(*self).put(out);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        u64::get(input)?.try_into().map_err(|_| "a number is too large")
    }
}

impl Field for i32 {
    fn put(&self, out: &mut BytesMut) {
        (((self << 1) ^ (self >> 31)) as u32).put(out);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        u32::get(input).map(|value| (value >> 1) as i32 ^ -((value & 1) as i32))
    }
}

impl Field for bool {
    fn put(&self, out: &mut BytesMut) {
        out.put_u8((*self).into());
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        Ok(u64::get(input)? != 0)
    }
}

pub fn put_bytes(bytes: &[u8], out: &mut BytesMut) {
    (bytes.len() as u64).put(out);
    out.put_slice(bytes);
}

/// Without a copy, so what it returns keeps all of `input` in memory.
pub fn take_bytes(input: &mut Bytes) -> Result<Bytes, Malformed> {
    let length = u32::get(input)? as usize;
    if length > input.len() { Err("a field is longer than its message") } else { Ok(input.split_to(length)) }
}

impl Field for Bytes {
    fn put(&self, out: &mut BytesMut) {
        put_bytes(self, out);
    }

    /// A copy, since a slice of one byte could keep a 512 KiB message in memory.
    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        take_bytes(input).map(|bytes| Self::copy_from_slice(&bytes))
    }

    fn heap_bytes(&self) -> usize {
        self.len()
    }
}

impl Field for String {
    fn put(&self, out: &mut BytesMut) {
        put_bytes(&self.as_bytes()[..self.floor_char_boundary(MAX_TEXT_LENGTH)], out);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        match take_bytes(input)? {
            text if text.len() > MAX_TEXT_LENGTH => Err("a text is too long"),
            text => String::from_utf8(text.to_vec()).map_err(|_| "a text is not UTF-8"),
        }
    }

    fn heap_bytes(&self) -> usize {
        self.len()
    }
}

impl<T: Field> Field for Vec<T> {
    fn put(&self, out: &mut BytesMut) {
        (self.len().min(MAX_LIST_LENGTH) as u64).put(out);
        for item in self.iter().take(MAX_LIST_LENGTH) {
            item.put(out);
        }
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        match u32::get(input)? as usize {
            count if count > MAX_LIST_LENGTH => Err("a list is too long"),
            count => (0..count).map(|_| T::get(input)).collect(),
        }
    }

    fn heap_bytes(&self) -> usize {
        self.iter().map(|item| size_of::<T>() + item.heap_bytes()).sum()
    }
}

/// In milliseconds.
impl Field for Duration {
    fn put(&self, out: &mut BytesMut) {
        u64::try_from(self.as_millis()).unwrap_or(u64::MAX).put(out);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        u64::get(input).map(Self::from_millis)
    }
}

/// A bool, and if it is true, the value.
impl<T: Field> Field for Option<T> {
    fn put(&self, out: &mut BytesMut) {
        self.is_some().put(out);
        if let Some(value) = self {
            value.put(out);
        }
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        bool::get(input)?.then(|| T::get(input)).transpose()
    }

    fn heap_bytes(&self) -> usize {
        self.as_ref().map_or(0, T::heap_bytes)
    }
}

/// Makes an enum a field, numbered from 1 in this order. Any other number is its `Unknown`.
macro_rules! numbered {
    ($type:ty { $($name:ident),* }) => {
        impl $crate::field::Field for $type {
            fn put(&self, out: &mut bytes::BytesMut) {
                ([$(Self::$name),*].iter().position(|each| each == self).map_or(0, |at| at as u64 + 1)).put(out);
            }

            fn get(input: &mut bytes::Bytes) -> Result<Self, $crate::field::Malformed> {
                let number = <u32 as $crate::field::Field>::get(input)? as usize;
                Ok([Self::Unknown, $(Self::$name),*].get(number).copied().unwrap_or(Self::Unknown))
            }
        }
    };
}
pub(crate) use numbered;

/// Declares an enum that travels as a record: its kind's number, then its fields. Any other number is its `Unknown`.
macro_rules! tagged {
    ($(#[$meta:meta])* pub enum $enum:ident {
        $($(#[$doc:meta])* $kind:literal $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* })*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum $enum {
            $($(#[$doc])* $name { $($(#[$field_doc])* $field: $type),* },)*
            /// From a later release.
            #[doc(hidden)]
            Unknown,
        }

        impl Field for $enum {
            fn put(&self, out: &mut bytes::BytesMut) {
                let record = &mut bytes::BytesMut::new();
                match self {
                    $(Self::$name { $($field),* } => {
                        u64::put(&$kind, record);
                        $($field.put(record);)*
                    })*
                    Self::Unknown => {}
                }
                $crate::field::put_bytes(record, out);
            }

            fn get(input: &mut bytes::Bytes) -> Result<Self, $crate::field::Malformed> {
                let record = &mut $crate::field::take_bytes(input)?;
                Ok(match u64::get(record)? {
                    $($kind => Self::$name { $($field: Field::get(record)?),* },)*
                    _ => Self::Unknown,
                })
            }

            fn heap_bytes(&self) -> usize {
                match self {
                    $(Self::$name { $($field),* } => 0 $(+ $field.heap_bytes())*,)*
                    Self::Unknown => 0,
                }
            }
        }
    };
}
pub(crate) use tagged;

/// Makes a struct a field: `inline`, its fields stand among the message's own; as a `record`, they are wrapped as bytes.
#[macro_export]
macro_rules! fields {
    (inline $type:ty { $($field:ident),* }) => {
        impl $crate::field::Field for $type {
            fn put(&self, out: &mut bytes::BytesMut) {
                $(self.$field.put(out);)*
            }

            fn get(input: &mut bytes::Bytes) -> Result<Self, $crate::field::Malformed> {
                Ok(Self { $($field: $crate::field::Field::get(input)?),* })
            }

            fn heap_bytes(&self) -> usize {
                0 $(+ self.$field.heap_bytes())*
            }
        }
    };
    (record $type:ty { $($field:ident),* }) => {
        impl $crate::field::Field for $type {
            fn put(&self, out: &mut bytes::BytesMut) {
                let record = &mut bytes::BytesMut::new();
                $(self.$field.put(record);)*
                $crate::field::put_bytes(record, out);
            }

            fn get(input: &mut bytes::Bytes) -> Result<Self, $crate::field::Malformed> {
                let record = &mut $crate::field::take_bytes(input)?;
                Ok(Self { $($field: $crate::field::Field::get(record)?),* })
            }

            fn heap_bytes(&self) -> usize {
                0 $(+ self.$field.heap_bytes())*
            }
        }
    };
}

pub use fields;

/// A hidden constructor for a `non_exhaustive` struct, for the workspace's other crates.
macro_rules! hidden_constructor {
    ($name:ident { $($field:ident: $type:ty),* }) => {
        impl $name {
            #[doc(hidden)]
            pub fn new($($field: $type),*) -> Self {
                Self { $($field),* }
            }
        }
    };
}
pub(crate) use hidden_constructor;
