//! Lines and their endings.

use std::borrow::Cow;

/// What ends a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineEnding {
    Lf,
    CrLf,
    Cr,
}

impl LineEnding {
    /// The characters of this ending.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Lf => "\n",
            Self::CrLf => "\r\n",
            Self::Cr => "\r",
        }
    }
}

/// The line endings of a whole text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineEndings {
    /// The text has no line break.
    None,
    /// Every line ends this way.
    Uniform(LineEnding),
    /// Several kinds occur, this one most often.
    Mixed(LineEnding),
}

impl LineEndings {
    /// Counts the endings in `text`.
    pub fn of(text: &str) -> Self {
        let mut counts = [(0usize, LineEnding::Cr), (0, LineEnding::CrLf), (0, LineEnding::Lf)];
        for line in lines(text) {
            for (count, ending) in &mut counts {
                *count += usize::from(line.ending == Some(*ending));
            }
        }
        let used = || counts.iter().filter(|(count, _)| *count > 0);
        match used().max_by_key(|(count, _)| *count) {
            None => Self::None,
            Some(&(_, ending)) if used().count() == 1 => Self::Uniform(ending),
            Some(&(_, ending)) => Self::Mixed(ending),
        }
    }

    /// The ending that a new line should take.
    pub fn usual(self) -> LineEnding {
        match self {
            Self::None => LineEnding::Lf,
            Self::Uniform(ending) | Self::Mixed(ending) => ending,
        }
    }
}

/// One line of a text.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line<'a> {
    pub(crate) start: usize,
    pub(crate) content: &'a str,
    pub(crate) ending: Option<LineEnding>,
}

impl Line<'_> {
    pub(crate) fn ending_str(&self) -> &'static str {
        self.ending.map_or("", LineEnding::as_str)
    }

    pub(crate) fn content_end(&self) -> usize {
        self.start + self.content.len()
    }

    pub(crate) fn end(&self) -> usize {
        self.content_end() + self.ending_str().len()
    }
}

/// Splits at LF, CRLF and CR. A final ending does not start another line.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
        let length = memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
        let (content, after) = rest.split_at(length);
        let ending = match after.as_bytes() {
            [] => None,
            [b'\r', b'\n', ..] => Some(LineEnding::CrLf),
            [b'\r', ..] => Some(LineEnding::Cr),
            _ => Some(LineEnding::Lf),
        };
        let line = Line { start, content, ending };
        start = line.end();
        Some(line)
    })
}

/// `text` with every line ending as LF.
pub(crate) fn to_lf(text: &str) -> Cow<'_, str> {
    if !text.contains('\r') {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len());
    for line in lines(text) {
        out.push_str(line.content);
        out.extend(line.ending.map(|_| '\n'));
    }
    Cow::Owned(out)
}

/// The 1-based number of the line that holds byte `offset`.
pub(crate) fn line_number(text: &str, offset: usize) -> usize {
    1 + lines(text).take_while(|line| line.ending.is_some() && line.end() <= offset).count()
}
