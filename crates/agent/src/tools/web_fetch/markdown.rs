//! HTML as Markdown, in one pass and with no tree, so that no nesting can make it slow or overflow the stack.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use reqwest::Url;

/// Elements whose content is not the page's text.
const SKIPPED: &[&str] =
    &["script", "style", "noscript", "template", "svg", "iframe", "select", "nav"];
const PARAGRAPHS: &[&str] = &[
    "p",
    "section",
    "article",
    "main",
    "header",
    "footer",
    "aside",
    "figure",
    "details",
    "form",
    "dl",
    "blockquote",
    "table",
    "hr",
    "title",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
];
const LINES: &[&str] = &["div", "br", "dt", "dd", "summary", "caption", "figcaption", "li"];
const MAX_INDENT: usize = 8;
/// A link repeats the page's address, so without a limit a small page could grow huge.
const MAX_BYTES: usize = 20 << 20;

#[derive(Default)]
struct Writer {
    out: String,
    /// Line breaks and a space that are due before the next text.
    breaks: usize,
    space: bool,
    /// Marks that open something, written only if text follows.
    opening: String,
    skipping: Option<(String, usize)>,
    /// The text of the `<pre>` being read.
    code: Option<String>,
    link: Option<String>,
    /// The next number of each open list, if it has numbers.
    lists: Vec<Option<usize>>,
    in_cell: bool,
    cells: usize,
    rows: usize,
}

/// `html` as Markdown, with links resolved against `base`.
pub(super) fn of(html: &str, base: &Url) -> String {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let mut writer = Writer::default();
    for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
        match token {
            _ if writer.out.len() > MAX_BYTES => break,
            Token::StartTag(tag) => writer.start(&tag, base),
            Token::EndTag(tag) => writer.end(&String::from_utf8_lossy(&tag.name)),
            Token::String(text) if writer.skipping.is_none() => {
                writer.text(&String::from_utf8_lossy(&text))
            }
            _ => {}
        }
    }
    writer.end_code();
    writer.out
}

impl Writer {
    fn start(&mut self, tag: &StartTag<()>, base: &Url) {
        let name = &*String::from_utf8_lossy(&tag.name);
        let attribute = |key: &str| {
            tag.attributes.get(key.as_bytes()).map(|value| String::from_utf8_lossy(value))
        };
        if let Some((skipped, depth)) = &mut self.skipping {
            *depth += usize::from(skipped == name && !tag.self_closing);
            return;
        }
        if SKIPPED.contains(&name) {
            self.skipping = (!tag.self_closing).then(|| (name.to_owned(), 1));
            return;
        }
        if let Some(code) = &mut self.code {
            code.extend((name == "br").then_some('\n'));
            return;
        }
        self.separate(name);
        match name {
            "title" => self.opening = "# ".into(),
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                self.opening = "#".repeat(name[1..].parse().unwrap_or(1)) + " "
            }
            "blockquote" => self.opening = "> ".into(),
            "pre" => self.code = Some(String::new()),
            "ul" | "ol" => {
                self.ask_for_breaks(if self.lists.is_empty() { 2 } else { 1 });
                self.lists.push((name == "ol").then_some(1));
            }
            "li" => {
                let indent = "   ".repeat(self.lists.len().saturating_sub(1).min(MAX_INDENT));
                let number = self.lists.last_mut().and_then(|next| next.replace((*next)? + 1));
                self.opening = indent + &number.map_or("- ".into(), |number| format!("{number}. "));
            }
            "table" => self.rows = 0,
            "tr" => self.end_row(),
            "td" | "th" => {
                self.write(if self.cells == 0 { "|" } else { " |" });
                (self.in_cell, self.space, self.cells) = (true, true, self.cells + 1);
            }
            "a" => {
                self.end("a");
                let target = attribute("href").filter(|href| !href.starts_with('#'));
                let target = target.and_then(|href| base.join(&href).ok());
                self.link = target.filter(|url| url.scheme().starts_with("http")).map(String::from);
                self.opening.extend(self.link.is_some().then_some('['));
            }
            "img" => self.text(&attribute("alt").unwrap_or_default()),
            _ => self.opening.push_str(mark(name)),
        }
    }

    fn end(&mut self, name: &str) {
        if let Some((skipped, depth)) = &mut self.skipping {
            *depth -= usize::from(skipped == name);
            self.skipping.take_if(|(_, depth)| *depth == 0);
            return;
        }
        match name {
            "pre" => self.end_code(),
            _ if self.code.is_some() => return,
            "ul" | "ol" => {
                self.lists.pop();
                self.ask_for_breaks(if self.lists.is_empty() { 2 } else { 1 });
            }
            "tr" | "table" => self.end_row(),
            "li" | "title" | "blockquote" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                self.opening.clear()
            }
            "a" => self
                .link
                .take()
                .into_iter()
                .for_each(|target| self.close("[", &format!("]({target})"))),
            _ => self.close(mark(name), mark(name)),
        }
        self.separate(name);
    }

    fn close(&mut self, opening: &str, closing: &str) {
        match self.opening.strip_suffix(opening) {
            Some(before) => self.opening.truncate(before.len()),
            None => self.out.push_str(closing),
        }
    }

    fn end_code(&mut self) {
        let Some(code) = self.code.take() else { return };
        let longest = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        self.opening.clear();
        self.breaks = 2;
        self.write(&format!("{fence}\n{}\n{fence}", code.trim_matches('\n')));
        self.breaks = 2;
    }

    fn end_row(&mut self) {
        if self.cells > 0 {
            self.out.push_str(" |");
            if self.rows == 0 {
                self.out.push_str(&format!("\n|{}", " --- |".repeat(self.cells)));
            }
            (self.in_cell, self.cells, self.rows, self.breaks) = (false, 0, self.rows + 1, 1);
        }
    }

    fn separate(&mut self, name: &str) {
        if PARAGRAPHS.contains(&name) {
            self.ask_for_breaks(if self.lists.is_empty() { 2 } else { 1 });
        } else if LINES.contains(&name) {
            self.ask_for_breaks(1);
        }
    }

    fn ask_for_breaks(&mut self, count: usize) {
        if self.in_cell || self.link.is_some() {
            self.space = true;
        } else {
            self.breaks = self.breaks.max(count);
        }
    }

    fn text(&mut self, text: &str) {
        if let Some(code) = &mut self.code {
            return code.push_str(text);
        }
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            self.space |= index > 0;
            if !word.is_empty() {
                self.write(&if self.in_cell {
                    word.replace('|', "\\|").into()
                } else {
                    std::borrow::Cow::from(word)
                });
            }
        }
    }

    fn write(&mut self, text: &str) {
        if !self.out.is_empty() {
            self.out.extend(std::iter::repeat_n('\n', self.breaks));
            self.out
                .extend((self.breaks == 0 && self.space && !text.starts_with(' ')).then_some(' '));
        }
        (self.breaks, self.space) = (0, false);
        self.out.push_str(&std::mem::take(&mut self.opening));
        self.out.push_str(text);
    }
}

fn mark(name: &str) -> &'static str {
    match name {
        "b" | "strong" => "**",
        "i" | "em" => "*",
        "code" | "kbd" => "`",
        "del" | "s" => "~~",
        _ => "",
    }
}
