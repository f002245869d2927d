//! Collections that filter while they are deserialised, so that a large state is never in memory.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

/// Whether a parsed item is worth holding on to.
pub(super) trait Keep {
    fn keep(&self) -> bool;
}

/// A list that drops each unwanted item as soon as it is parsed.
pub(super) struct FilteredList<T>(pub(super) Vec<T>);

/// A map whose unwanted values are dropped as they are read.
pub(super) struct FilteredMap<T>(pub(super) BTreeMap<String, T>);

impl<T> Default for FilteredList<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Default for FilteredMap<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

struct FilterVisitor<C>(PhantomData<C>);

impl<'de, T: Deserialize<'de> + Keep> Visitor<'de> for FilterVisitor<FilteredList<T>> {
    type Value = FilteredList<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(FilteredList::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut kept = Vec::new();
        while let Some(item) = items.next_element::<T>()? {
            kept.extend(item.keep().then_some(item));
        }
        Ok(FilteredList(kept))
    }
}

impl<'de, T: Deserialize<'de> + Keep> Visitor<'de> for FilterVisitor<FilteredMap<T>> {
    type Value = FilteredMap<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut kept = BTreeMap::new();
        while let Some(entry) = entries.next_entry::<String, T>()? {
            kept.extend(entry.1.keep().then_some(entry));
        }
        Ok(FilteredMap(kept))
    }
}

impl<'de, T: Deserialize<'de> + Keep> Deserialize<'de> for FilteredList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FilterVisitor::<Self>(PhantomData))
    }
}

impl<'de, T: Deserialize<'de> + Keep> Deserialize<'de> for FilteredMap<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FilterVisitor::<Self>(PhantomData))
    }
}
