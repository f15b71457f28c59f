//! Walks a message by its schema, and gives serde the names and values of its JSON.

use std::fmt::Display;

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor, value::StrDeserializer,
};

use super::{
    schema::{Field, Type},
    wire::{Fields, Malformed, Value},
};

pub fn decode<T: DeserializeOwned>(message: &[u8], r#type: &'static Type) -> Result<T, Malformed> {
    let value = Value::Bytes(message);
    T::deserialize(Typed { r#type, value, number: 0, rest: &mut Fields(&[]) })
}

impl de::Error for Malformed {
    fn custom<T: Display>(_: T) -> Self {
        Self
    }
}

/// A field's value. That of a list or a map goes on in `rest`.
struct Typed<'a, 'r> {
    r#type: &'static Type,
    value: Value<'a>,
    number: u32,
    rest: &'r mut Fields<'a>,
}

impl<'de> de::Deserializer<'de> for Typed<'_, '_> {
    type Error = Malformed;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Malformed> {
        let Self { r#type, value, number, rest } = self;
        match r#type {
            Type::Text => visit_text(value.bytes()?, visitor),
            Type::Quantity => visit_text(Fields(value.bytes()?).find_bytes(1)?, visitor),
            Type::Int => visitor.visit_i64(value.varint()?.cast_signed()),
            Type::Bool => visitor.visit_bool(value.varint()? != 0),
            Type::Time => {
                let seconds = Fields(value.bytes()?).find(1)?.map_or(Ok(0), Value::varint)?;
                let time = jiff::Timestamp::from_second(seconds.cast_signed());
                visitor.visit_string(time.map_err(|_| Malformed)?.to_string())
            }
            Type::Message(schema) | Type::Inline(schema) => {
                visitor.visit_map(Message { schema, rest: Fields(value.bytes()?), current: None })
            }
            Type::List(r#type) => visitor.visit_seq(Repeated::new(r#type, value, number, rest)),
            Type::Map(r#type) => visitor.visit_map(Repeated::new(r#type, value, number, rest)),
        }
    }

    /// Go's zero time is an empty message here, and null in JSON.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Malformed> {
        match (self.r#type, self.value) {
            (Type::Time, Value::Bytes([])) => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Malformed> {
        visitor.visit_enum(StrDeserializer::new(str::from_utf8(self.value.bytes()?).unwrap_or("")))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Malformed> {
        visitor.visit_unit()
    }

    #[cfg(test)]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Malformed> {
        super::tests::note_fields(self.r#type, fields);
        self.deserialize_any(visitor)
    }

    #[cfg(not(test))]
    serde::forward_to_deserialize_any! { struct }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map identifier
    }
}

/// A client that writes protobuf can store any bytes. The API server's JSON replaces invalid ones too.
fn visit_text<'de, V: Visitor<'de>>(bytes: &[u8], visitor: V) -> Result<V::Value, Malformed> {
    match str::from_utf8(bytes) {
        Ok(text) => visitor.visit_str(text),
        Err(_) => visitor.visit_str(&String::from_utf8_lossy(bytes)),
    }
}

struct Message<'a> {
    schema: &'static [Field],
    rest: Fields<'a>,
    /// The field whose name was given last.
    current: Option<(&'static Field, Value<'a>)>,
}

impl<'de> MapAccess<'de> for Message<'_> {
    type Error = Malformed;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Malformed> {
        while let Some((number, value)) = self.rest.read()? {
            let Some(field) = self.schema.iter().find(|field| field.number == number) else {
                continue;
            };
            if let Type::Inline(schema) = field.r#type {
                self.schema = schema;
                self.rest = Fields(value.bytes()?);
                continue;
            }
            self.current = Some((field, value));
            return seed.deserialize(StrDeserializer::new(field.name)).map(Some);
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Malformed> {
        let (Field { number, r#type, .. }, value) = self.current.take().ok_or(Malformed)?;
        seed.deserialize(Typed { r#type, value, number: *number, rest: &mut self.rest })
    }
}

/// The items of a list, or the entries of a map.
struct Repeated<'a, 'r> {
    item_type: &'static Type,
    /// Read from the message, and not yet given.
    ahead: Option<Value<'a>>,
    number: u32,
    rest: &'r mut Fields<'a>,
}

impl<'a, 'r> Repeated<'a, 'r> {
    fn new(
        item_type: &'static Type,
        first: Value<'a>,
        number: u32,
        rest: &'r mut Fields<'a>,
    ) -> Self {
        Self { item_type, ahead: Some(first), number, rest }
    }

    fn next(&mut self) -> Result<Option<Value<'a>>, Malformed> {
        match self.ahead.take() {
            Some(value) => Ok(Some(value)),
            None => self.rest.read_repeated(self.number),
        }
    }

    fn typed(&mut self, r#type: &'static Type, value: Value<'a>) -> Typed<'a, '_> {
        Typed { r#type, value, number: self.number, rest: self.rest }
    }
}

impl<'de> SeqAccess<'de> for Repeated<'_, '_> {
    type Error = Malformed;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Malformed> {
        let Some(item) = self.next()? else { return Ok(None) };
        seed.deserialize(self.typed(self.item_type, item)).map(Some)
    }
}

impl<'de> MapAccess<'de> for Repeated<'_, '_> {
    type Error = Malformed;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Malformed> {
        let Some(entry) = self.next()? else { return Ok(None) };
        self.ahead = Some(entry);
        let key = Fields(entry.bytes()?).find_bytes(1)?;
        seed.deserialize(self.typed(&Type::Text, Value::Bytes(key))).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Malformed> {
        let entry = self.ahead.take().ok_or(Malformed)?;
        let value = Fields(entry.bytes()?).find_bytes(2)?;
        seed.deserialize(self.typed(self.item_type, Value::Bytes(value)))
    }
}
