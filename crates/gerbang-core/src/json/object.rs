//! A JSON object whose fields can be read and replaced without touching the others.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Json, RawValue, encode};

/// Fields keep their order and their text. A key cannot appear twice.
#[derive(Clone, Debug, Default)]
pub struct Object(Vec<(Cow<'static, str>, Json)>);

impl Object {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn parse(json: &RawValue) -> Result<Self, serde_json::Error> {
        serde_json::from_str(json.get())
    }

    pub fn raw(&self, key: &str) -> Option<&RawValue> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| &**value)
    }

    /// The field, if it is present and has this type.
    pub fn get<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Option<T> {
        serde_json::from_str(self.raw(key)?.get()).ok()
    }

    pub fn has(&self, key: &str) -> bool {
        self.raw(key).is_some()
    }

    pub fn set(&mut self, key: impl Into<Cow<'static, str>>, value: &(impl Serialize + ?Sized)) {
        self.set_raw(key, encode(value));
    }

    pub fn set_raw(&mut self, key: impl Into<Cow<'static, str>>, value: Json) {
        let key = key.into();
        match self.0.iter_mut().find(|(name, _)| *name == key) {
            Some(field) => field.1 = value,
            None => self.0.push((key, value)),
        }
    }

    pub fn with(mut self, key: impl Into<Cow<'static, str>>, value: &(impl Serialize + ?Sized)) -> Self {
        self.set(key, value);
        self
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        let index = self.0.iter().position(|(name, _)| name == key)?;
        Some(self.0.remove(index).1)
    }

    /// Removes the field, and returns it if it has this type.
    pub fn take<T: serde::de::DeserializeOwned>(&mut self, key: &str) -> Option<T> {
        serde_json::from_str(self.remove(key)?.get()).ok()
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.0.retain(|(key, _)| keep(key));
    }

    /// Changes the `_meta` field, which is absent afterwards if it is left empty.
    pub fn edit_meta<T>(&mut self, edit: impl FnOnce(&mut Object) -> T) -> T {
        let mut meta: Object = self.take("_meta").unwrap_or_default();
        let value = edit(&mut meta);
        if !meta.is_empty() {
            self.set("_meta", &meta);
        }
        value
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &RawValue)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// About the length of its JSON.
    pub fn size(&self) -> usize {
        self.iter().map(|(key, value)| key.len() + value.get().len() + 4).sum::<usize>() + 2
    }

    pub fn to_json(&self) -> Json {
        encode(self)
    }

    fn repeated_key(&self) -> Option<&str> {
        let mut keys = self.iter().map(|(key, _)| key).enumerate();
        let found = if self.0.len() <= 16 {
            keys.find(|(index, key)| self.0[..*index].iter().any(|(earlier, _)| earlier == key))
        } else {
            let mut seen = HashSet::new();
            keys.find(|(_, key)| !seen.insert(*key))
        };
        found.map(|(_, key)| key)
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields)
    }
}

struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Object;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object, A::Error> {
        let mut object = Object(Vec::with_capacity(6));
        while let Some((key, value)) = map.next_entry::<String, Json>()? {
            object.0.push((key.into(), value));
        }
        match object.repeated_key() {
            Some(key) => Err(A::Error::custom(format!("the key `{}` appears twice", crate::text::clip(key, 80)))),
            None => Ok(object),
        }
    }
}
