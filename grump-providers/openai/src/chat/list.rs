//! A JSON list of limited length. It nearly always has one entry, and then needs no `Vec`.

use std::marker::PhantomData;
use std::{fmt, iter, option, vec};

use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

/// An entry of two bytes takes hundreds once it is read.
const MAX_ENTRIES: usize = 65_536;

pub(super) struct List<T> {
    first: Option<T>,
    rest: Vec<T>,
}

impl<T> List<T> {
    pub(super) fn is_empty(&self) -> bool {
        self.first.is_none()
    }
}

impl<T> IntoIterator for List<T> {
    type Item = T;
    type IntoIter = iter::Chain<option::IntoIter<T>, vec::IntoIter<T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.first.into_iter().chain(self.rest)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
            type Value = List<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
                let mut list = List { first: entries.next_element()?, rest: Vec::new() };
                while !list.is_empty()
                    && let Some(entry) = entries.next_element()?
                {
                    list.rest.push(entry);
                    if list.rest.len() >= MAX_ENTRIES {
                        return Err(Error::custom(format_args!("a list has over {MAX_ENTRIES} entries")));
                    }
                }
                Ok(list)
            }
        }

        deserializer.deserialize_seq(Entries(PhantomData))
    }
}
