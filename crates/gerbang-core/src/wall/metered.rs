//! Arguments as the validator sees them: every look at them is paid for at the meter.

use std::borrow::Cow;

use jsonschema::JsonType;
use jsonschema::json::{Array, Json, Node, NodeIdentity, Object, SerdeJson, cmp, unique};
use serde_json::{Map, Number, Value};

use super::meter;

/// The memory of an error, apart from its path and what it quotes.
const ERROR_BYTES: usize = 512;

/// What a schema adds to the price of a look.
#[derive(Clone, Copy, Default)]
pub(super) struct Prices {
    pub steps_per_string: usize,
    pub steps_per_key: usize,
    pub bytes_per_error: usize,
}

/// A value, or the fields or items of one.
pub(super) struct Metered<'a, T: ?Sized = Value> {
    inner: &'a T,
    prices: Prices,
}

pub(super) struct MeteredJson;

impl<'a, T: ?Sized> Metered<'a, T> {
    pub fn new(inner: &'a T, prices: Prices) -> Self {
        Self { inner, prices }
    }

    fn look(&self) -> &'a T {
        meter::spend(1);
        self.inner
    }

    /// An error holds its path, and so costs more with every key above it.
    fn child(&self, inner: &'a Value, key: &str) -> Metered<'a> {
        meter::read(key);
        Metered::new(inner, Prices { bytes_per_error: self.prices.bytes_per_error + key.len() + 1, ..self.prices })
    }
}

impl<T: ?Sized> Clone for Metered<'_, T> {
    fn clone(&self) -> Self {
        Self::new(self.inner, self.prices)
    }
}

impl Json for MeteredJson {
    type Node<'a> = Metered<'a>;
    type PreparedKey = String;
    type StringBuffer = ();

    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>((): &mut (), string: &str, f: impl FnOnce(Metered<'_>) -> T) -> T {
        f(Metered::new(&string.into(), Prices::default()))
    }
}

impl<'a> Node<'a, MeteredJson> for Metered<'a> {
    type Object = Metered<'a, Map<String, Value>>;
    type Array = Metered<'a, [Value]>;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self::Object> {
        Some(Metered::new(self.look().as_object()?, self.prices))
    }

    fn as_array(&self) -> Option<Self::Array> {
        Some(Metered::new(self.look().as_array()?.as_slice(), self.prices))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        let text = self.look().as_str()?;
        meter::read(text);
        meter::spend(self.prices.steps_per_string);
        Some(text.into())
    }

    fn as_number(&self) -> Option<&'a Number> {
        self.look().as_number().inspect(|number| meter::spend(number.as_str().len()))
    }

    fn as_boolean(&self) -> Option<bool> {
        self.look().as_bool()
    }

    fn is_null(&self) -> bool {
        self.look().is_null()
    }

    fn json_type(&self) -> JsonType {
        self.look().into()
    }

    fn string_length(&self) -> Option<u64> {
        self.look().as_str().inspect(|text| meter::read(text)).map(|text| text.chars().count() as u64)
    }

    fn equals_value(&self, expected: &Value) -> bool {
        meter::weigh(expected);
        cmp::equal(self.inner, expected)
    }

    /// Each error asks for this once, and may copy it. A fault names only the type of an object or array, so it gets
    /// an empty one.
    fn to_value(&self) -> Cow<'a, Value> {
        let (shown, bytes) = match self.inner {
            // An error may list every key or item as unexpected.
            Value::Object(fields) => {
                (Cow::Owned(Map::new().into()), fields.keys().map(|key| size_of::<String>() + key.len()).sum())
            }
            Value::Array(_) => (Cow::Owned(Value::Array(Vec::new())), 0),
            scalar => (Cow::Borrowed(scalar), meter::weigh(scalar)),
        };
        meter::hold(ERROR_BYTES + self.prices.bytes_per_error + bytes);
        shown
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Node::<SerdeJson>::identity(&self.look())
    }
}

impl<'a> Object<'a, MeteredJson> for Metered<'a, Map<String, Value>> {
    type Node = Metered<'a>;
    type MemberName = &'a str;
    type MembersIter = Children<'a, serde_json::map::Iter<'a>>;

    fn len(&self) -> usize {
        self.look().len()
    }

    fn get(&self, key: &String) -> Option<Metered<'a>> {
        Some(self.child(self.look().get(key)?, key))
    }

    fn members(&self) -> Self::MembersIter {
        Children { parent: Metered::new(&(), self.prices), rest: self.look().iter() }
    }
}

impl<'a> Array<'a, MeteredJson> for Metered<'a, [Value]> {
    type Node = Metered<'a>;
    type ElementsIter = Children<'a, std::slice::Iter<'a, Value>>;

    fn len(&self) -> usize {
        self.look().len()
    }

    fn elements(&self) -> Self::ElementsIter {
        Children { parent: Metered::new(&(), self.prices), rest: self.look().iter() }
    }

    fn is_unique(&self) -> bool {
        self.look().iter().for_each(|item| _ = meter::weigh(item));
        unique::is_unique(self.inner)
    }
}

pub(super) struct Children<'a, I> {
    parent: Metered<'a, ()>,
    rest: I,
}

impl<'a> Iterator for Children<'a, serde_json::map::Iter<'a>> {
    type Item = (&'a str, Metered<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let (key, field) = self.rest.next()?;
        meter::spend(self.parent.prices.steps_per_key);
        Some((key, self.parent.child(field, key)))
    }
}

impl<'a> Iterator for Children<'a, std::slice::Iter<'a, Value>> {
    type Item = Metered<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.parent.child(self.rest.next()?, ""))
    }
}
