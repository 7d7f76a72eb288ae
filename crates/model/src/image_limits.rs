//! The images that a model takes. One that is refused would spoil every later request.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::protocol::Dialect;
use crate::{Endpoint, Image, claude};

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

/// What an image takes of a request's allowance.
pub(crate) struct Weight {
    bytes: usize,
    is_large: bool,
}

pub(crate) fn weigh(image: &Image, endpoint: &Endpoint) -> Weight {
    let is_large = claude::own_name(endpoint.model()).is_some()
        && image.longest_side().is_some_and(|side| side > CLAUDE_SIDE_AMONG_MANY);
    Weight { bytes: image.data.len(), is_large }
}

/// How many of the oldest images must go. The newest always stays.
pub(crate) fn excess(weights: &[Weight]) -> usize {
    let (mut bytes, mut has_large) = (0, false);
    let fitting = weights.iter().rev().zip(1..).take_while(|(weight, count)| {
        (bytes, has_large) = (bytes + weight.bytes, has_large || weight.is_large);
        *count == 1
            || (bytes <= MOST_BASE64_BYTES
                && *count <= if has_large { CLAUDE_MANY } else { MOST_IMAGES })
    });
    let (kept, all) = (fitting.count(), weights.len());
    if kept > BATCH { (all - kept).next_multiple_of(BATCH) } else { all - kept }
}
