//! Splits text into statements by Postgres's own lexical rules, which hold even where the parser gives up.

const MAX_NESTING: usize = 64;

/// One statement's text.
#[derive(Debug, Default)]
pub(crate) struct Piece {
    /// As written, without its semicolon.
    pub(crate) text: String,
    /// The same with a space for each comment.
    pub(crate) code: String,
    /// Its keywords and unquoted names, in lower case.
    pub(crate) words: Vec<String>,
    /// It has an escape whose meaning two lexers could disagree on.
    pub(crate) has_odd_escape: bool,
}

impl Piece {
    pub(crate) fn starts_with(&self, phrase: &str) -> bool {
        phrase
            .split(' ')
            .enumerate()
            .all(|(at, word)| self.words.get(at).is_some_and(|it| it == word))
    }

    pub(crate) fn has(&self, word: &str) -> bool {
        self.words.iter().any(|it| it == word)
    }
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The statements in `sql`, or what is wrong with it.
pub(crate) fn split(sql: &str) -> Result<Vec<Piece>, &'static str> {
    let (mut pieces, mut piece) = (Vec::new(), Piece::default());
    // A rule's actions and a `BEGIN ATOMIC` body have semicolons of their own.
    let (mut brackets, mut blocks) = (0_usize, 0_usize);
    let mut rest = sql;
    while let Some(first) = rest.bytes().next() {
        let (token, after) = rest.split_at(token_length(rest)?);
        rest = after;
        if first == b';' && brackets == 0 && blocks == 0 {
            pieces.push(std::mem::take(&mut piece));
            continue;
        }
        piece.text.push_str(token);
        if token.starts_with("--") || token.starts_with("/*") {
            piece.code.push(' ');
            continue;
        }
        piece.code.push_str(token);
        match first {
            b'(' | b'[' if brackets == MAX_NESTING => return Err("it is nested more than 64 deep"),
            b'(' | b'[' => brackets += 1,
            b')' | b']' => brackets = brackets.saturating_sub(1),
            _ if token.ends_with('\'') => piece.has_odd_escape |= token.contains("\\'"),
            _ if is_name(first) => {
                let word = token.to_ascii_lowercase();
                match word.as_str() {
                    "atomic" if piece.words.last().is_some_and(|it| it == "begin") => blocks += 1,
                    "case" if blocks > 0 => blocks += 1,
                    "end" => blocks = blocks.saturating_sub(1),
                    "u" => piece.has_odd_escape |= rest.starts_with('&'),
                    _ => {}
                }
                piece.words.push(word);
            }
            _ => {}
        }
    }
    pieces.push(piece);
    pieces.retain(|piece| !piece.code.trim().is_empty());
    Ok(pieces)
}

/// The length of the comment, quotation, word or single character that `text` starts with.
fn token_length(text: &str) -> Result<usize, &'static str> {
    let bytes = text.as_bytes();
    let run = |from: usize, fits: fn(u8) -> bool| {
        from + bytes[from..].iter().take_while(|byte| fits(**byte)).count()
    };
    match bytes {
        [b'-', b'-', ..] => Ok(run(2, |byte| byte != b'\n' && byte != b'\r')),
        [b'/', b'*', ..] => comment_length(bytes).ok_or("a comment is not closed"),
        [b'e' | b'E', b'\'', ..] => quoted_length(bytes, 1, true).ok_or("a string is not closed"),
        [b'\'', ..] => quoted_length(bytes, 0, false).ok_or("a string is not closed"),
        [b'"', ..] => quoted_length(bytes, 0, false).ok_or("a quoted name is not closed"),
        [b'$', second, ..] if !second.is_ascii_digit() => {
            let end = run(1, is_name);
            if bytes.get(end) != Some(&b'$') {
                return Ok(1);
            }
            let (tag, body) = text.split_at(end + 1);
            body.find(tag).map(|at| at + 2 * tag.len()).ok_or("a dollar quote is not closed")
        }
        [b'0'..=b'9', ..] => Ok(run(1, |byte| byte.is_ascii_digit())),
        [first, ..] if is_name(*first) => Ok(run(1, |byte| is_name(byte) || byte == b'$')),
        _ => Ok(1),
    }
}

fn comment_length(bytes: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        match bytes.get(at..at + 2)? {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    Some(at)
}

fn quoted_length(bytes: &[u8], opening: usize, has_escapes: bool) -> Option<usize> {
    let (quote, mut at) = (*bytes.get(opening)?, opening + 1);
    loop {
        match *bytes.get(at)? {
            b'\\' if has_escapes => at += 2,
            byte if byte != quote => at += 1,
            _ if bytes.get(at + 1) == Some(&quote) => at += 2,
            _ => return Some(at + 1),
        }
    }
}
