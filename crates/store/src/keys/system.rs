//! The system's key store. None is supported yet, so new data folders use the key file.

use std::path::Path;

use crate::{Error, Result};

pub(super) fn save(_id: &str, _data_dir: &Path, _key: &str) -> Result<()> {
    Err(Error::KeyStore("this build supports none".into()))
}

pub(super) fn load(_id: &str) -> Result<Option<String>> {
    Err(Error::KeyStore("this build supports none".into()))
}
