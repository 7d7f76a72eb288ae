//! Markdown as it streams. A line is final once it has ended, so nothing printed is ever taken back.

use std::ops::Range;

use escrow_text::EscapeFilter;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::highlight::Highlighter;
use crate::text::{
    self, ACCENT, BOLD, DIM, ITALIC, PLAIN, Row, STRUCK, Span, UNDERLINED, line, row, span,
};

/// A line is broken here, so that showing its unfinished end stays cheap.
const MAX_LINE_BYTES: usize = 4096;
const MAX_TABLE_ROWS: usize = 200;
const COLUMN_GAP: &str = "   ";

#[derive(Default)]
pub(super) struct Markdown {
    filter: EscapeFilter,
    unfinished: String,
    fence: Option<Fence>,
    /// A table waits for its last row, which can still widen a column.
    table: Vec<Vec<Row>>,
    /// An empty line waits for what follows it.
    gap: bool,
}

#[derive(Clone)]
struct Fence {
    marks: String,
    indent: usize,
    highlighter: Highlighter,
}

impl Markdown {
    /// The rows that `chunk` completes.
    pub(super) fn push(&mut self, chunk: &str, columns: usize) -> Vec<Row> {
        let mut rows = Vec::new();
        for character in self.filter.push(chunk).chars() {
            let limit = if character == ' ' { MAX_LINE_BYTES } else { 2 * MAX_LINE_BYTES };
            if character == '\n' || self.unfinished.len() >= limit {
                let finished = std::mem::take(&mut self.unfinished);
                self.add_line(&finished, columns, &mut rows);
            }
            self.unfinished.extend(Some(character).filter(|it| *it != '\n'));
        }
        rows
    }

    /// The rows that are not final yet, as they would be if the text ended here.
    pub(super) fn tail(&self, columns: usize) -> Vec<Row> {
        let mut copy = Self {
            unfinished: self.unfinished.clone(),
            fence: self.fence.clone(),
            table: self.table.clone(),
            gap: self.gap,
            ..Self::default()
        };
        copy.finish(columns)
    }

    pub(super) fn finish(&mut self, columns: usize) -> Vec<Row> {
        let (mut last, mut rows) = (std::mem::take(self), Vec::new());
        let unfinished = std::mem::take(&mut last.unfinished);
        if !unfinished.is_empty() {
            last.add_line(&unfinished, columns, &mut rows);
        }
        rows.extend(table(last.table, columns));
        rows
    }

    fn add_line(&mut self, source: &str, columns: usize, rows: &mut Vec<Row>) {
        let body = source.trim_start_matches([' ', '\t']);
        let indent = source.len() - body.len();
        if let Some(fence) = &mut self.fence {
            let closes = body.starts_with(&fence.marks)
                && body.trim_end().trim_matches(['`', '~']).is_empty();
            if closes {
                self.fence = None;
                return rows.push(line("```", DIM));
            }
            // No gutter and no wrapping of ours, so that code copies as it was written.
            return rows.push(fence.highlighter.line(&source[indent.min(fence.indent)..]));
        }
        if !body.starts_with('|') || self.table.len() >= MAX_TABLE_ROWS {
            rows.extend(table(std::mem::take(&mut self.table), columns));
        }
        if body.is_empty() {
            return self.gap = true;
        }
        rows.extend(std::mem::take(&mut self.gap).then(Row::default));
        let info = body.trim_start_matches(['`', '~']);
        if (body.starts_with("```") || body.starts_with("~~~")) && !info.contains('`') {
            let name = info.trim().split([' ', ',', ':', '{']).next().unwrap_or_default();
            let marks = body[..body.len() - info.len()].to_owned();
            self.fence = Some(Fence { marks, indent, highlighter: Highlighter::new(name) });
            rows.push(line(format!("```{info}"), DIM));
        } else if let Some(cells) = body.strip_prefix('|') {
            if !(cells.contains('-') && cells.trim_matches(['|', '-', ':', ' ']).is_empty()) {
                self.table.push(table_row(cells));
            }
        } else {
            rows.extend(prose(body, indent.min(columns / 3), columns));
        }
    }
}

fn prose(body: &str, indent: usize, columns: usize) -> Vec<Row> {
    let is_rule = |mark| body.len() >= 3 && body.trim_end().chars().all(|it| it == mark);
    if ['-', '*', '_'].into_iter().any(is_rule) {
        return vec![line("─".repeat(columns.min(24)), DIM)];
    }
    let (marker, rest) = body.split_once(' ').unwrap_or((body, ""));
    let number = marker.strip_suffix(['.', ')']).filter(|it| it.parse::<u16>().is_ok());
    let (mark, content, style) = match marker {
        _ if marker.len() <= 6 && marker.chars().all(|it| it == '#') => {
            (String::new(), rest, BOLD.patch(if marker.len() <= 2 { UNDERLINED } else { PLAIN }))
        }
        "-" | "*" | "+" => ("- ".into(), rest, PLAIN),
        ">" => ("▎ ".into(), rest, ITALIC),
        _ if number.is_some() => (format!("{marker} "), rest, PLAIN),
        _ => (String::new(), body, PLAIN),
    };
    let first = span(" ".repeat(indent) + &mark, DIM);
    let hanging = span(" ".repeat(text::width(&first.content)), PLAIN);
    let rest = if marker == ">" { first.clone() } else { hanging };
    text::wrap(inline(content, style), columns, &[first], &[rest])
}

/// Emphasis, code and links.
fn inline(source: &str, base: text::Style) -> Row {
    // After this lead the parser sees a paragraph, whatever the line starts with.
    const LEAD: &str = ". ";
    let source = format!("{LEAD}{source}");
    let (mut spans, mut styles, mut addresses) = (Vec::<Span>::new(), Vec::new(), Vec::new());
    for (event, range) in Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).into_offset_iter()
    {
        let style = styles.last().copied().unwrap_or(base);
        match event {
            Event::Start(Tag::Emphasis | Tag::Strong)
            | Event::End(TagEnd::Emphasis | TagEnd::Strong)
                if is_code(&source, &range) =>
            {
                let is_single =
                    matches!(event, Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis));
                let marks = source[range].chars().take(if is_single { 1 } else { 2 });
                spans.push(span(String::from_iter(marks), style));
            }
            Event::Start(tag) => styles.push(style.patch(match tag {
                Tag::Emphasis => ITALIC,
                Tag::Strong => BOLD,
                Tag::Strikethrough => STRUCK,
                Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                    addresses.push(dest_url);
                    UNDERLINED
                }
                _ => PLAIN,
            })),
            Event::End(tag) => {
                styles.pop();
                // A link shows where it leads, since its words can say anything.
                if matches!(tag, TagEnd::Link | TagEnd::Image)
                    && let Some(address) = addresses.pop()
                    && spans.last().is_none_or(|words| *words.content != *address)
                {
                    spans.push(span(format!(" ({address})"), DIM));
                }
            }
            Event::Code(code) => spans.push(span(&*code, style.patch(ACCENT))),
            Event::Text(text) | Event::InlineHtml(text) => spans.push(span(&*text, style)),
            _ => {}
        }
    }
    if let Some(first) = spans.first_mut() {
        first.content = first.content.get(LEAD.len()..).unwrap_or_default().to_owned().into();
    }
    Row::from(spans)
}

/// Markdown finds emphasis in `2*3*4` and `__init__.py`, but without their marks those say something else.
fn is_code(source: &str, emphasis: &Range<usize>) -> bool {
    let text = &source[emphasis.clone()];
    source[..emphasis.start].ends_with(|it: char| it.is_ascii_alphanumeric())
        || (text.starts_with("__") && !text.contains(' '))
}

fn table_row(cells: &str) -> Vec<Row> {
    // The stream's filter has removed every NUL, so one can stand for an escaped bar.
    let cells = cells.trim_end().replace("\\|", "\0");
    let cell = |cell: &str| inline(&cell.trim().replace('\0', "|"), PLAIN);
    cells.strip_suffix('|').unwrap_or(&cells).split('|').map(cell).collect()
}

fn table(mut cells: Vec<Vec<Row>>, columns: usize) -> Vec<Row> {
    let Some(header) = cells.first_mut() else { return Vec::new() };
    header
        .iter_mut()
        .flat_map(|cell| &mut cell.spans)
        .for_each(|it| it.style = it.style.patch(BOLD));
    let mut widths = vec![0; cells.iter().map(Vec::len).max().unwrap_or_default()];
    for cells in &cells {
        widths.iter_mut().zip(cells).for_each(|(it, cell)| *it = text::row_width(cell).max(*it));
    }
    let total = |cap: usize| widths.iter().map(|it| cap.min(*it) + COLUMN_GAP.len()).sum::<usize>();
    let Some(cap) = (8..=columns).rev().find(|cap| total(*cap) <= columns) else {
        let run_on = |cells: Vec<Row>| {
            let spans = cells.into_iter().flat_map(|it| [span(" | ", DIM)].into_iter().chain(it));
            text::wrap(row(spans.skip(1)), columns, &[], &[])
        };
        return cells.into_iter().flat_map(run_on).collect();
    };
    let mut rows = Vec::new();
    for (index, cells) in cells.into_iter().enumerate() {
        let wrapped: Vec<_> = cells.into_iter().map(|it| text::wrap(it, cap, &[], &[])).collect();
        for level in 0..wrapped.iter().map(Vec::len).max().unwrap_or_default() {
            let pad = |(cell, width): (&Vec<Row>, &usize)| {
                let piece = cell.get(level).cloned().unwrap_or_default();
                text::fill(piece, cap.min(*width) + COLUMN_GAP.len())
            };
            rows.push(row(wrapped.iter().zip(&widths).flat_map(pad)));
        }
        let rule = || line("─".repeat(total(cap).saturating_sub(COLUMN_GAP.len())), DIM);
        rows.extend((index == 0).then(rule));
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rows_are_the_same_wherever_the_stream_splits() {
        let source = "# Title\n\n1. **é** <b> [a](http://b)\n   ```ts\n   let a\n\n   ```\n| a | b |\n|-|-|\n| `\\|` | 2 |\n\x1b[31mend";
        let render = |size: usize| {
            let (mut markdown, characters) = (Markdown::default(), Vec::from_iter(source.chars()));
            let push = |chunk: &[char]| markdown.push(&String::from_iter(chunk), 40);
            let mut rows: Vec<Row> = characters.chunks(size).flat_map(push).collect();
            rows.extend(markdown.finish(40));
            rows.iter().map(|row| row.to_string().trim_end().to_owned()).collect::<Vec<_>>()
        };
        let expected =
            "Title\n\n1. é <b> a (http://b)\n```ts\nlet a\n\n```\na   b\n─────\n|   2\nend";
        (1..source.len()).for_each(|size| assert_eq!(render(size).join("\n"), expected));
    }
}
