//! The fields of one message.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("malformed protobuf")]
pub struct Malformed;

impl From<prost::DecodeError> for Malformed {
    fn from(_: prost::DecodeError) -> Self {
        Self
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value<'a> {
    Varint(u64),
    /// A string or a message.
    Bytes(&'a [u8]),
    /// Kubernetes uses no other wire type in what is read here.
    Other,
}

impl<'a> Value<'a> {
    pub fn bytes(self) -> Result<&'a [u8], Malformed> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(Malformed) }
    }

    pub fn varint(self) -> Result<u64, Malformed> {
        if let Self::Varint(number) = self { Ok(number) } else { Err(Malformed) }
    }
}

/// What is left to read of a message.
#[derive(Debug, Clone, Copy)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    /// The next field's number and value, or `None` at the end.
    #[inline]
    pub fn read(&mut self) -> Result<Option<(u32, Value<'a>)>, Malformed> {
        // Most fields have one byte for their key and one for their length. Reading those as any
        // varint was a tenth of decoding a Pod.
        if let [key @ 0x08..0x80, length @ ..0x80, rest @ ..] = self.0
            && key % 8 == WireType::LengthDelimited as u8
            && let Some((bytes, rest)) = rest.split_at_checked(usize::from(*length))
        {
            self.0 = rest;
            return Ok(Some((u32::from(key / 8), Value::Bytes(bytes))));
        }
        if self.0.is_empty() { Ok(None) } else { self.read_any().map(Some) }
    }

    fn read_any(&mut self) -> Result<(u32, Value<'a>), Malformed> {
        let (number, wire_type) = decode_key(&mut self.0)?;
        let value = match wire_type {
            WireType::Varint => Value::Varint(decode_varint(&mut self.0)?),
            WireType::LengthDelimited => {
                let length = self.read_length()?;
                Value::Bytes(self.0.split_off(..length).ok_or(Malformed)?)
            }
            _ => {
                skip_field(wire_type, number, &mut self.0, DecodeContext::default())?;
                Value::Other
            }
        };
        Ok((number, value))
    }

    /// The next value, if it is of this field. Kubernetes writes those of a repeated field in a row.
    pub fn read_repeated(&mut self, number: u32) -> Result<Option<Value<'a>>, Malformed> {
        let mut ahead = *self;
        let Some((_, value)) = ahead.read()?.filter(|(next, _)| *next == number) else {
            return Ok(None);
        };
        *self = ahead;
        Ok(Some(value))
    }

    pub fn find(mut self, wanted: u32) -> Result<Option<Value<'a>>, Malformed> {
        while let Some((number, value)) = self.read()? {
            if number == wanted {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    /// Empty if the field is absent.
    pub fn find_bytes(self, wanted: u32) -> Result<&'a [u8], Malformed> {
        self.find(wanted)?.map_or(Ok(&[]), Value::bytes)
    }

    /// Moves into a message that may not have arrived whole. Returns its number and length.
    pub fn enter(&mut self) -> Result<(u32, usize), Malformed> {
        match decode_key(&mut self.0)? {
            (number, WireType::LengthDelimited) => Ok((number, self.read_length()?)),
            _ => Err(Malformed),
        }
    }

    fn read_length(&mut self) -> Result<usize, Malformed> {
        usize::try_from(decode_varint(&mut self.0)?).map_err(|_| Malformed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_and_length_is_read_as_prost_reads_it() {
        for [key, length] in (0..=u16::MAX).map(u16::to_be_bytes) {
            let mut message = [1; 100];
            message[..2].copy_from_slice(&[key, length]);
            let mut ours = Fields(&message);
            let mut prosts = ours;
            assert_eq!(ours.read(), prosts.read_any().map(Some), "{key} {length}");
            assert_eq!(ours.0, prosts.0, "{key} {length}");
        }
    }
}
