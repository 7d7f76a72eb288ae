//! Pictures, for the terminals that can draw them. The terminal decodes them, so Escrow need not.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use escrow_text::media::{ImageType, sniff};

use super::Size;

const MAX_BYTES: usize = 20 << 20;
const MAX_ROWS: usize = 14;
/// Kitty takes 4,096 bytes of base64 at a time.
const KITTY_CHUNK_BYTES: usize = 3072;
/// A usual cell, in pixels.
const CELL: (usize, usize) = (9, 18);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Graphics {
    Kitty,
    Iterm,
}

impl Graphics {
    pub(crate) fn detect(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let [term, program, forwarded] =
            ["TERM", "TERM_PROGRAM", "LC_TERMINAL"].map(|name| variable(name).unwrap_or_default());
        // A multiplexer inherits these variables, but does not pass pictures on.
        let multiplexed = term.starts_with("tmux") || term.starts_with("screen");
        if multiplexed || ["TMUX", "STY", "ZELLIJ"].into_iter().any(|it| variable(it).is_some()) {
            None
        } else if matches!(&*term, "xterm-kitty" | "xterm-ghostty") {
            Some(Self::Kitty)
        } else {
            (matches!(&*program, "iTerm.app" | "WezTerm") || forwarded == "iTerm2")
                .then_some(Self::Iterm)
        }
    }

    /// The sequence that draws `bytes` at the cursor, if this terminal knows their format.
    pub(crate) fn draw(self, bytes: &[u8], window: Size) -> Option<String> {
        let kind = sniff(bytes).filter(|_| bytes.len() <= MAX_BYTES)?;
        let mut rows = MAX_ROWS.min(window.height / 2);
        if let Some((width, height)) = png_size(bytes).filter(|_| kind == ImageType::Png) {
            let fitting = window.width * CELL.0 * height / width / CELL.1;
            rows = rows.min(fitting).min(height.div_ceil(CELL.1));
        }
        let rows = rows.max(1);
        match (self, kind) {
            (Self::Kitty, ImageType::Png) => {
                let (mut out, mut chunks) = (String::new(), bytes.chunks(KITTY_CHUNK_BYTES));
                // `q=2` keeps the terminal from answering, which would arrive as keys.
                let mut first = Some(format!("a=T,f=100,r={rows},"));
                while let Some(chunk) = chunks.next() {
                    let (keys, more) = (first.take().unwrap_or_default(), chunks.len().min(1));
                    let _ =
                        write!(out, "\x1b_G{keys}q=2,m={more};{}\x1b\\", STANDARD.encode(chunk));
                }
                Some(out)
            }
            (Self::Iterm, ImageType::Png | ImageType::Jpeg | ImageType::Gif | ImageType::Webp) => {
                let (size, data) = (bytes.len(), STANDARD.encode(bytes));
                Some(format!("\x1b]1337;File=inline=1;size={size};height={rows}:{data}\x07"))
            }
            _ => None,
        }
    }
}

fn png_size(bytes: &[u8]) -> Option<(usize, usize)> {
    let number = |at: usize| {
        let number = u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?);
        usize::try_from(number).ok().filter(|number| *number > 0)
    };
    Some((number(16)?, number(20)?))
}
