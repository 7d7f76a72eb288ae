//! Keeps the images of a request within what its model takes. One that is refused would spoil every later request.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::history::Entry;
use crate::protocol::Dialect;
use crate::{Endpoint, Image, Part, claude};

const CLAUDE_SIDE: usize = 8000;
const CLAUDE_BASE64_MIB: usize = 10;
/// Bedrock and Vertex take less, and a router may pass a request to either.
const CLAUDE_BASE64_MIB_ELSEWHERE: usize = 5;
/// With more images than this in one request, Claude takes only small ones.
const CLAUDE_MANY: usize = 20;
const CLAUDE_SIDE_AMONG_MANY: usize = 2000;
const MOST_IMAGES: usize = 100;
/// Gemini refuses a request over 20 MB, and Claude one over 32.
const MOST_BASE64_BYTES: usize = 18 << 20;
/// Old images go this many at a time, since each time the cached prefix is lost.
const BATCH: usize = 10;
/// Nearly every image gives its size within this many characters.
const HEADER_BASE64_BYTES: usize = 4096;

impl Image {
    /// Its longer side in pixels, if its header can be read.
    fn longest_side(&self) -> Option<usize> {
        let read = |data: &str| imagesize::blob_size(&BASE64_STANDARD.decode(data).ok()?).ok();
        let size =
            self.data.get(..HEADER_BASE64_BYTES).and_then(read).or_else(|| read(&self.data))?;
        Some(size.width.max(size.height))
    }
}

impl Endpoint {
    /// Why this model would refuse `image`, as the end of a sentence about it.
    pub fn objection_to(&self, image: &Image) -> Option<String> {
        claude::own_name(self.model())?;
        let mib = if self.dialect == Dialect::Anthropic {
            CLAUDE_BASE64_MIB
        } else {
            CLAUDE_BASE64_MIB_ELSEWHERE
        };
        match image.longest_side() {
            None => Some("is damaged".into()),
            Some(side) if side > CLAUDE_SIDE => Some(format!(
                "has a side of {side} pixels, and this model takes at most {CLAUDE_SIDE}"
            )),
            _ if image.data.len() > mib << 20 => {
                Some(format!("is larger than the {} MiB that this model takes", mib as f64 * 0.75))
            }
            _ => None,
        }
    }
}

/// Puts a note in the place of each image that the endpoint would refuse.
pub(crate) fn fit(entries: &mut [Entry], endpoint: &Endpoint) {
    leave_out(entries, |image| match endpoint.info().image_input {
        true => endpoint.objection_to(image).map(|why| format!("it {why}")),
        false => Some("this model cannot see images".into()),
    });
    let is_claude = claude::own_name(endpoint.model()).is_some();
    let mut sizes = Vec::new();
    leave_out(entries, |image| {
        let is_large =
            is_claude && image.longest_side().is_some_and(|side| side > CLAUDE_SIDE_AMONG_MANY);
        sizes.push((image.data.len(), is_large));
        None
    });
    let mut excess = excess(&sizes);
    leave_out(entries, |_| {
        excess = excess.checked_sub(1)?;
        Some("one request cannot hold so many".into())
    });
}

/// How many of the oldest images must go. The newest always stays.
fn excess(sizes: &[(usize, bool)]) -> usize {
    let (mut bytes, mut has_large) = (0, false);
    let fitting = sizes.iter().rev().zip(1..).take_while(|((size, is_large), count)| {
        (bytes, has_large) = (bytes + size, has_large || *is_large);
        *count == 1
            || (bytes <= MOST_BASE64_BYTES
                && *count <= if has_large { CLAUDE_MANY } else { MOST_IMAGES })
    });
    let (kept, all) = (fitting.count(), sizes.len());
    if kept > BATCH { (all - kept).next_multiple_of(BATCH) } else { all - kept }
}

/// Visits each image in order, and leaves out those for which `why` gives a reason.
fn leave_out(entries: &mut [Entry], mut why: impl FnMut(&Image) -> Option<String>) {
    let mut note = |image: &Image| {
        why(image).map(|why| format!("[An image is left out here, because {why}.]"))
    };
    for entry in entries {
        match entry {
            Entry::User(parts) => {
                for part in parts {
                    if let Part::Image(image) = &**part
                        && let Some(note) = note(image)
                    {
                        *part = Cow::Owned(Part::text(note));
                    }
                }
            }
            Entry::Results(answers) => {
                for answer in answers {
                    answer.images.retain(|image| {
                        let Some(note) = note(image) else { return true };
                        answer.text.to_mut().extend(["\n", &note]);
                        false
                    });
                }
            }
            Entry::Assistant { .. } => {}
        }
    }
}
