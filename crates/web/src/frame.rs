//! A message for the tabs that are watching.

use axum::extract::ws::Utf8Bytes;
use serde::Serialize;

/// A message, serialised once for all tabs.
pub(crate) type Frame = Utf8Bytes;

pub(crate) fn frame(update: &impl Serialize) -> Frame {
    serde_json::to_string(update).unwrap_or_default().into()
}
