//! Reads a call's arguments from Rhai values, by the call table alone.

use std::fmt;

use itertools::Itertools;
use rankcheck_model::call::{Call, Handle, Parameter, Role, Spec};
use rankcheck_model::profile::suggestion;
use rhai::{Dynamic, Map};
use serde::de::value::{MapAccessDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor};
use serde::forward_to_deserialize_any;

/// How a call is written, as in `H5Dcreate(loc, name, #{ options })`.
pub fn signature(spec: &Spec) -> String {
    let written = positional(spec).iter().map(|parameter| match parameter.role {
        Role::Leading => format!("[{}]", parameter.name),
        _ => parameter.name.into(),
    });
    let options = (positional(spec).len() < spec.parameters.len()).then(|| "#{ options }".into());
    format!("{}({})", spec.name, written.chain(options).format(", "))
}

/// The parameters that can be given by position.
pub(super) fn positional(spec: &Spec) -> &'static [Parameter] {
    let count = spec.parameters.iter().take_while(|p| p.role != Role::Option).count();
    &spec.parameters[..count]
}

/// How many of them must be.
pub(super) fn required(spec: &Spec) -> usize {
    spec.parameters.iter().take_while(|p| p.role == Role::Required).count()
}

/// The call that `spec` names, with `values` by position and then, perhaps, a map of options.
pub(super) fn call(spec: &Spec, values: &[&mut Dynamic]) -> Result<Call, Invalid> {
    let (values, options) = match values {
        [values @ .., last] if last.is_map() && values.len() >= required(spec) => {
            (values, last.read_lock::<Map>())
        }
        _ => (values, None),
    };
    let names = positional(spec).iter().map(|parameter| parameter.name);
    if values.len() > names.len() {
        return Err(Invalid(format!("too many arguments for `{}`", signature(spec))));
    }
    let by_position = names.zip(values.iter().map(|value| &**value));
    let by_name = options.iter().flat_map(|map| entries(map));
    Call::from_name(spec.name, Entries::deserializer(by_position.chain(by_name)))
}

/// Any value that serde can read.
pub(super) fn value<T: de::DeserializeOwned>(value: &Dynamic) -> Result<T, String> {
    T::deserialize(Value(value)).map_err(|invalid| invalid.0)
}

fn entries(map: &Map) -> impl Iterator<Item = (&str, &Dynamic)> {
    map.iter().map(|(key, value)| (key.as_str(), value))
}

/// Why a value does not fit.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Invalid(String);

impl Invalid {
    fn unknown(what: &str, word: &str, known: &[&str]) -> Self {
        let hint = match suggestion(word, known.iter().copied()) {
            near if near.is_empty() => format!("; there are: {}", known.join(", ")),
            near => near,
        };
        Self(format!("there is no {what} `{word}`{hint}"))
    }
}

impl de::Error for Invalid {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(message.to_string())
    }
    fn unknown_field(word: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("option", word, known)
    }
    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("value", word, known)
    }
    fn duplicate_field(word: &'static str) -> Self {
        Self(format!("`{word}` is given twice"))
    }
}

/// Named values. An error says which one it is about.
struct Entries<'a, I> {
    rest: I,
    current: Option<(&'a str, &'a Dynamic)>,
}

impl<'a, I: Iterator<Item = (&'a str, &'a Dynamic)>> Entries<'a, I> {
    fn deserializer(rest: I) -> MapAccessDeserializer<Self> {
        MapAccessDeserializer::new(Self { rest, current: None })
    }
}

impl<'de, 'a, I: Iterator<Item = (&'a str, &'a Dynamic)>> MapAccess<'de> for Entries<'a, I> {
    type Error = Invalid;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Read<Option<K::Value>> {
        self.current = self.rest.next();
        self.current.map(|(key, _)| seed.deserialize(StrDeserializer::new(key))).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Read<V::Value> {
        let (key, value) = self.current.expect("serde asks for a key before its value");
        seed.deserialize(Value(value)).map_err(|why| Invalid(format!("`{key}`: {why}")))
    }
}

type Read<T> = Result<T, Invalid>;

#[derive(Clone, Copy)]
struct Value<'a>(&'a Dynamic);

impl Value<'_> {
    #[cold]
    fn is_not<T>(self, wanted: impl fmt::Display) -> Read<T> {
        let found = match self.0 {
            value if value.is::<Handle>() => "a handle".into(),
            value if value.is_array() => "an array".into(),
            value if value.is_map() => "a map".into(),
            value if value.is_unit() => "nothing".into(),
            value => format!("{value:?}").chars().take(40).collect::<String>(),
        };
        Err(Invalid(format!("expected {wanted}, found {found}")))
    }
}

impl<'de> IntoDeserializer<'de, Invalid> for Value<'_> {
    type Deserializer = Self;
    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! integers {
    ($( $method:ident $visit:ident $wanted:literal; )*) => { $(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
            let number = self.0.as_int().ok().and_then(|number| number.try_into().ok());
            number.map_or_else(|| self.is_not($wanted), |number| visitor.$visit(number))
        }
    )* };
}

impl<'de> Deserializer<'de> for Value<'_> {
    type Error = Invalid;

    integers! {
        deserialize_u8 visit_u8 "an integer from 0 to 255";
        deserialize_u32 visit_u32 "an integer from 0 to 4294967295";
        deserialize_u64 visit_u64 "an integer that is not negative";
        deserialize_i32 visit_i32 "an integer of 32 bits";
        deserialize_i64 visit_i64 "an integer";
    }

    /// Only a hint's value is read so.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.0 {
            value if value.is_int() => self.deserialize_i64(visitor),
            value if value.is_bool() => self.deserialize_bool(visitor),
            _ => self.deserialize_string(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.0.as_bool().map_or_else(|_| self.is_not("true or false"), |b| visitor.visit_bool(b))
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        let text = self.0.as_immutable_string_ref();
        text.map_or_else(|_| self.is_not("a string"), |text| visitor.visit_str(&text))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        if self.0.is_unit() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    /// [`Handle`] is the only such struct among the arguments.
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Read<V::Value> {
        match self.0.read_lock::<Handle>() {
            Some(handle) => visitor.visit_newtype_struct(handle.0.into_deserializer()),
            None => self.is_not("a handle"),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.0.as_array_ref() {
            Ok(items) => SeqDeserializer::new(items.iter().map(Value)).deserialize_any(visitor),
            Err(_) => self.is_not("an array"),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Read<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.0.as_map_ref() {
            Ok(map) => Entries::deserializer(entries(&map)).deserialize_any(visitor),
            Err(_) => self.is_not("a map such as `#{ key: 1 }`"),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Read<V::Value> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Read<V::Value> {
        match (self.0.as_immutable_string_ref(), self.0.as_map_ref()) {
            (Ok(word), _) => visitor.visit_enum(StrDeserializer::new(&word)),
            (_, Ok(map)) if map.len() == 1 => {
                visitor.visit_enum(Entries::deserializer(entries(&map)))
            }
            _ => self.is_not("a word in quotes"),
        }
    }

    forward_to_deserialize_any! {
        i8 i16 u16 f32 f64 char str bytes byte_buf unit unit_struct tuple_struct identifier
        ignored_any
    }
}
