//! Styled rows: the palette, widths, wrapping and clipping.

use std::borrow::Cow;
use std::ops::Range;

use escrow_text::visible_line;
pub(crate) use ratatui_core::style::Style;
use ratatui_core::style::{Color, Modifier};
use ratatui_core::text::Line;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub(crate) type Row = Line<'static>;
pub(crate) type Span = ratatui_core::text::Span<'static>;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = PLAIN.add_modifier(Modifier::BOLD);
pub(crate) const DIM: Style = PLAIN.add_modifier(Modifier::DIM);
pub(crate) const ITALIC: Style = PLAIN.add_modifier(Modifier::ITALIC);
pub(crate) const UNDERLINED: Style = PLAIN.add_modifier(Modifier::UNDERLINED);
pub(crate) const REVERSED: Style = PLAIN.add_modifier(Modifier::REVERSED);
pub(crate) const STRUCK: Style = PLAIN.add_modifier(Modifier::CROSSED_OUT);
pub(crate) const ACCENT: Style = PLAIN.fg(Color::Cyan);
pub(crate) const GOOD: Style = PLAIN.fg(Color::Green);
pub(crate) const BAD: Style = PLAIN.fg(Color::Red);
/// Whatever is staged, or waits for the user.
pub(crate) const WAITING: Style = PLAIN.fg(Color::Yellow);
pub(crate) const KEYWORD: Style = PLAIN.fg(Color::Magenta);
pub(crate) const NAME: Style = PLAIN.fg(Color::Blue);

pub(crate) fn span(text: impl Into<String>, style: Style) -> Span {
    Span::styled(text.into(), style)
}

pub(crate) fn row(spans: impl IntoIterator<Item = Span>) -> Row {
    Row::from(spans.into_iter().collect::<Vec<_>>())
}

pub(crate) fn line(text: impl Into<String>, style: Style) -> Row {
    row([span(text, style)])
}

/// `text` as it reaches the terminal: tabs as spaces, and every control character spelled out.
pub(crate) fn clean(text: &str) -> Cow<'_, str> {
    if text.contains('\t') {
        visible_line(&text.replace('\t', "    ")).into_owned().into()
    } else {
        visible_line(text)
    }
}

/// The columns that `text` takes once it is cleaned.
pub(crate) fn width(text: &str) -> usize {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.len();
    }
    clean(text).width()
}

pub(crate) fn row_width(row: &Row) -> usize {
    row.spans.iter().map(|span| width(&span.content)).sum()
}

/// Splits one line into pieces of at most `columns`, after a space where there is one. Nothing is left out.
pub(crate) fn breaks(text: &str, columns: usize) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    let (mut start, mut used) = (0, 0);
    let mut after_space = None;
    for (at, character) in text.grapheme_indices(true) {
        let wide = width(character);
        while used + wide > columns && at > start {
            let (end, spent) = after_space.take().unwrap_or((at, used));
            pieces.push(start..end);
            (start, used) = (end, used - spent);
        }
        used += wide;
        // A break inside the indentation would only make an empty row.
        if character == " " && (after_space.is_some() || !text[start..at].trim_end().is_empty()) {
            after_space = Some((at + 1, used));
        }
    }
    pieces.push(start..text.len());
    pieces
}

/// Wraps `content` to `columns`. Its first row starts with `first`, and the others with `rest`.
pub(crate) fn wrap(content: Row, columns: usize, first: &[Span], rest: &[Span]) -> Vec<Row> {
    let room = columns.saturating_sub(first.iter().map(|it| width(&it.content)).sum()).max(2);
    if row_width(&content) <= room {
        return vec![row(first.iter().cloned().chain(content.spans))];
    }
    let whole: String = content.spans.iter().map(|span| &*span.content).collect();
    let mut spans = content.spans.iter();
    let (mut style, mut span_end) = (PLAIN, 0);
    let mut rows = Vec::new();
    for mut piece in breaks(&whole, room) {
        let mut parts = if rows.is_empty() { first } else { rest }.to_vec();
        while !piece.is_empty() {
            if piece.start >= span_end {
                let Some(next) = spans.next() else { break };
                (style, span_end) = (next.style, span_end + next.content.len());
            }
            let end = piece.end.min(span_end);
            parts.push(span(&whole[piece.start..end], style));
            piece.start = end;
        }
        rows.push(Row::from(parts));
    }
    rows
}

/// Wraps each line of `text`, hanging from `mark`.
pub(crate) fn hang(mark: Span, text: &str, style: Style, columns: usize) -> Vec<Row> {
    let indent = [span(" ".repeat(width(&mark.content)), PLAIN)];
    let mut mark = Some([mark]);
    let wrapped = |text: &str| {
        wrap(line(text, style), columns, mark.take().as_ref().unwrap_or(&indent), &indent)
    };
    text.lines().flat_map(wrapped).collect()
}

/// Cuts a row to `columns`, marking the cut.
pub(crate) fn clip(content: Row, columns: usize) -> Row {
    if row_width(&content) <= columns {
        return content;
    }
    let (mut kept, mut room) = (Vec::new(), columns.saturating_sub(1));
    for part in content.spans {
        let unfitting = part.content.grapheme_indices(true).find(|(_, character)| {
            room.checked_sub(width(character)).map(|left| room = left).is_none()
        });
        if let Some((at, _)) = unfitting {
            kept.push(span(format!("{}…", &part.content[..at]), part.style));
            break;
        }
        kept.push(part);
    }
    Row::from(kept)
}

/// Cuts or pads a row to exactly `columns`.
pub(crate) fn fill(content: Row, columns: usize) -> Row {
    let mut content = clip(content, columns);
    content.push_span(" ".repeat(columns.saturating_sub(row_width(&content))));
    content
}

/// Sets `items` side by side, on as many rows as they need.
pub(crate) fn flow(items: impl IntoIterator<Item = Row>, indent: &str, columns: usize) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    for item in items {
        match rows.last_mut().filter(|last| row_width(last) + 3 + row_width(&item) <= columns) {
            Some(last) => last.spans.extend([span(" · ", DIM)].into_iter().chain(item.spans)),
            None => rows.push(row([span(indent, PLAIN)].into_iter().chain(item.spans))),
        }
    }
    rows
}

/// Keys or commands, each with what it does.
pub(crate) fn hints(hints: &[(&str, &str)], indent: &str, columns: usize) -> Vec<Row> {
    let hint =
        |(key, does): &(&str, &str)| row([span(*key, ACCENT), span(format!(" {does}"), DIM)]);
    flow(hints.iter().map(hint), indent, columns)
}

/// `words` with a capital, as the engine's errors are not.
pub(crate) fn sentence(words: &str) -> String {
    let mut sentence = words.to_owned();
    if let Some(first) = sentence.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    sentence
}

/// `950`, `12.3k`, `1.2M`.
pub(crate) fn compact(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        1000..1_000_000 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// `42s`, `3m 5s`, `2h`, `4d`.
pub(crate) fn duration(seconds: u64) -> String {
    match seconds {
        ..60 => format!("{seconds}s"),
        60..600 => format!("{}m {}s", seconds / 60, seconds % 60),
        600..3600 => format!("{}m", seconds / 60),
        3600..86_400 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_loses_nothing_and_fits() {
        let parts =
            ["  漢字かな e\u{301}e\u{301} ", "", "👨‍👩‍👧 a\tb \x1b", "averyveryverylongword end"];
        for columns in 8..50 {
            let content = row(parts.map(|part| span(part, PLAIN)));
            assert!(row_width(&clip(content.clone(), columns)) <= columns);
            let rows = wrap(content, columns, &[], &[]);
            assert!(rows.iter().all(|row| row_width(row) <= columns), "{columns}: {rows:?}");
            assert_eq!(rows.iter().map(Row::to_string).collect::<String>(), parts.concat());
        }
    }
}
