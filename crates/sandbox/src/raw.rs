//! Carries paths and arguments that need not be UTF-8 through JSON, as one character for each byte.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) trait Raw {
    type Wire: Serialize + DeserializeOwned;
    fn to_wire(&self) -> Self::Wire;
    fn from_wire(wire: Self::Wire) -> Self;
}

pub(crate) fn serialize<T: Raw, S: Serializer>(value: &T, to: S) -> Result<S::Ok, S::Error> {
    value.to_wire().serialize(to)
}

pub(crate) fn deserialize<'a, T: Raw, D: Deserializer<'a>>(from: D) -> Result<T, D::Error> {
    T::Wire::deserialize(from).map(T::from_wire)
}

impl Raw for OsString {
    type Wire = String;

    fn to_wire(&self) -> String {
        let ascii = self.to_str().filter(|text| text.is_ascii());
        ascii.map_or_else(|| self.as_bytes().iter().copied().map(char::from).collect(), Into::into)
    }

    fn from_wire(wire: String) -> Self {
        if wire.is_ascii() {
            return wire.into();
        }
        Self::from_vec(wire.chars().map(|byte| byte as u8).collect())
    }
}

impl Raw for PathBuf {
    type Wire = String;

    fn to_wire(&self) -> String {
        self.as_os_str().to_owned().to_wire()
    }

    fn from_wire(wire: String) -> Self {
        OsString::from_wire(wire).into()
    }
}

impl<T: Raw> Raw for Vec<T> {
    type Wire = Vec<T::Wire>;

    fn to_wire(&self) -> Self::Wire {
        self.iter().map(T::to_wire).collect()
    }

    fn from_wire(wire: Self::Wire) -> Self {
        wire.into_iter().map(T::from_wire).collect()
    }
}

impl<T: Raw> Raw for BTreeMap<String, T> {
    type Wire = Vec<(String, T::Wire)>;

    fn to_wire(&self) -> Self::Wire {
        self.iter().map(|(name, value)| (name.clone(), value.to_wire())).collect()
    }

    fn from_wire(wire: Self::Wire) -> Self {
        wire.into_iter().map(|(name, value)| (name, T::from_wire(value))).collect()
    }
}
