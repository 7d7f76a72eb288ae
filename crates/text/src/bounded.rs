//! Keeping text within a size.

use std::borrow::Cow;
use std::collections::VecDeque;

/// The longest start of `text` that has at most `max_bytes` and ends on a character boundary.
pub fn truncate(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// Like [`truncate`], but a cut is marked with `…`, which counts towards `max_bytes`.
pub fn ellipsize(text: &str, max_bytes: usize) -> Cow<'_, str> {
    match max_bytes.checked_sub('…'.len_utf8()) {
        Some(room) if text.len() > max_bytes => Cow::Owned(format!("{}…", truncate(text, room))),
        _ => Cow::Borrowed(truncate(text, max_bytes)),
    }
}

/// The start and the end of a stream of any length, in bounded memory.
#[derive(Clone, Debug)]
pub struct HeadTail {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    head_limit: usize,
    tail_limit: usize,
    total: u64,
}

impl HeadTail {
    /// Keeps the first `head_limit` and the last `tail_limit` bytes.
    pub fn new(head_limit: usize, tail_limit: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), head_limit, tail_limit, total: 0 }
    }

    /// Adds the next piece of the stream.
    pub fn push(&mut self, chunk: impl AsRef<[u8]>) {
        let chunk = chunk.as_ref();
        self.total += chunk.len() as u64;
        let (head, rest) = chunk.split_at(chunk.len().min(self.head_limit - self.head.len()));
        self.head.extend_from_slice(head);
        let tail = &rest[rest.len().saturating_sub(self.tail_limit)..];
        self.tail.drain(..(self.tail.len() + tail.len()).saturating_sub(self.tail_limit));
        self.tail.extend(tail);
    }

    /// How many bytes were pushed.
    pub fn total_bytes(&self) -> u64 {
        self.total
    }

    /// Whether the middle was dropped.
    pub fn is_cut(&self) -> bool {
        self.total > (self.head.len() + self.tail.len()) as u64
    }

    /// What was kept. A dropped middle becomes a line that gives its size; the cut falls between
    /// lines where that costs little, and otherwise between characters.
    pub fn text(&self) -> String {
        let tail: Vec<u8> = self.tail.iter().copied().collect();
        if !self.is_cut() {
            return String::from_utf8_lossy(&[self.head.as_slice(), &tail].concat()).into_owned();
        }
        let (head, tail) = (tidy_end(&self.head), tidy_start(&tail));
        let omitted = self.total - (head.len() + tail.len()) as u64;
        let gap = if head.is_empty() || head.ends_with(b"\n") { "" } else { "\n" };
        let (head, tail) = (String::from_utf8_lossy(head), String::from_utf8_lossy(tail));
        format!("{head}{gap}[… {omitted} bytes omitted …]\n{tail}")
    }
}

fn tidy_end(head: &[u8]) -> &[u8] {
    match memchr::memrchr(b'\n', head) {
        Some(at) if head.len() - at <= head.len() / 4 => &head[..=at],
        _ => {
            let partial = head.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
            &head[..head.len() - partial]
        }
    }
}

fn tidy_start(tail: &[u8]) -> &[u8] {
    match memchr::memchr(b'\n', tail) {
        Some(at) if at < tail.len() / 4 => &tail[at + 1..],
        _ => &tail[tail.iter().take(3).take_while(|&&byte| byte & 0xC0 == 0x80).count()..],
    }
}
