//! Stages generated images like any other change.

mod problem;

mod save;

mod spool;

use escrow_text::media::MarkerFilter;

pub(crate) use self::save::{GeneratedItem, MediaSaver};
pub(crate) use self::spool::ImageSpool;

/// Cuts the marker lines out of `text`, and gives the paths that they name.
pub(crate) fn take_markers(text: &mut String) -> Vec<String> {
    let mut filter = MarkerFilter::default();
    *text = filter.push(text) + &filter.finish();
    filter.paths().to_vec()
}
