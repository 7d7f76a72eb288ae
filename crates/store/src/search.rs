//! Search decrypts and scans. An index would give words away and make appends dearer.

use std::ops::Range;
use std::path::Path;

use regex::bytes::{Regex, RegexBuilder};
use rusqlite::params;
use serde::Serialize;

use crate::entries::open_search_text;
use crate::tx::Tx;
use crate::values::{blob, count, integer, path_bytes};
use crate::{Conversation, ConversationId, Error, Result, Store, Timestamp, TurnId};

const MAX_QUERY_BYTES: usize = 1024;
const MAX_TERMS: usize = 32;
const CONTEXT_BYTES: usize = 100;

/// What to look for.
#[derive(Debug, Clone, Copy)]
pub struct SearchQuery<'a> {
    /// Words and `"quoted phrases"`. A message must contain each, in any case, also as part of a
    /// longer word. Nothing else is special.
    pub text: &'a str,
    /// Only in this project.
    pub project: Option<&'a Path>,
    /// Not in this conversation.
    pub exclude: Option<ConversationId>,
    /// At most this many hits.
    pub limit: usize,
}

impl<'a> SearchQuery<'a> {
    /// Looks for `text` everywhere, for up to 20 hits.
    pub fn new(text: &'a str) -> Self {
        Self { text, project: None, exclude: None, limit: 20 }
    }
}

/// An entry that matches.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SearchHit {
    /// The entry's conversation.
    pub conversation: Conversation,
    /// The entry's number.
    pub seq: u64,
    /// The entry's turn.
    pub turn: Option<TurnId>,
    /// When the entry was committed.
    pub time: Timestamp,
    /// One line around the first term. It is untrusted text, not escaped for any display.
    pub snippet: String,
}

fn parse_terms(query: &str) -> Result<Vec<Regex>> {
    let too_long = || {
        Error::Invalid(format!(
            "a search takes at most {MAX_TERMS} words and {MAX_QUERY_BYTES} bytes"
        ))
    };
    if query.len() > MAX_QUERY_BYTES {
        return Err(too_long());
    }
    let mut patterns = Vec::new();
    for (index, part) in query.split('"').enumerate() {
        let words: Vec<_> = part.split_whitespace().map(regex::escape).collect();
        if index % 2 == 0 {
            patterns.extend(words);
        } else if !words.is_empty() {
            patterns.push(words.join(r"\s+"));
        }
    }
    if patterns.len() > MAX_TERMS {
        return Err(too_long());
    }
    let compile = |pattern: &String| RegexBuilder::new(pattern).case_insensitive(true).build();
    patterns.iter().map(|pattern| compile(pattern).map_err(|_| too_long())).collect()
}

fn snippet(text: &[u8], found: Range<usize>) -> String {
    let text = String::from_utf8_lossy(text);
    let start = text.floor_char_boundary(found.start.saturating_sub(CONTEXT_BYTES));
    let end = text.ceil_char_boundary(found.end + CONTEXT_BYTES);
    let words: Vec<_> = text.get(start..end).unwrap_or_default().split_whitespace().collect();
    let mark = |cut: bool| if cut { "…" } else { "" };
    format!("{}{}{}", mark(start > 0), words.join(" "), mark(end < text.len()))
}

impl Tx<'_> {
    fn hit(&self, id: ConversationId, seq: u64, snippet: String) -> Result<Option<SearchHit>> {
        let sql = "SELECT turn, time FROM entries WHERE conversation = ? AND seq = ?";
        self.first(sql, params![id, integer(seq)], |row| {
            let (turn, time) = (row.get(0)?, Timestamp::from_micros(row.get(1)?));
            let (conversation, snippet) = (self.conversation(id)?, snippet.clone());
            Ok(SearchHit { conversation, seq, turn, time, snippet })
        })
    }
}

impl Store {
    /// Finds entries by their search text: the latest conversation first, and its latest entry first.
    pub fn search(&self, query: SearchQuery<'_>) -> Result<Vec<SearchHit>> {
        let terms = parse_terms(query.text)?;
        let Some((first, others)) = terms.split_first() else { return Ok(Vec::new()) };
        self.read(|tx| {
            let sql = "SELECT id FROM conversations
                WHERE (?1 IS NULL OR project = ?1) AND id IS NOT ?2 ORDER BY updated DESC";
            let scope = params![query.project.map(path_bytes), query.exclude];
            let mut texts = tx.db.prepare_cached(
                "SELECT seq, sealed_text FROM search_texts WHERE conversation = ? ORDER BY seq DESC",
            )?;
            let mut hits = Vec::new();
            for id in tx.all(sql, scope, |row| Ok(row.get(0)?))? {
                let cipher = tx.cipher(id)?;
                let mut rows = texts.query([id])?;
                while let Some(row) = rows.next()? {
                    if hits.len() >= query.limit {
                        return Ok(hits);
                    }
                    let text = open_search_text(&cipher, row.get(0)?, blob(row, 1)?)?;
                    if let Some(found) = first.find(&text)
                        && others.iter().all(|term| term.is_match(&text))
                    {
                        hits.extend(tx.hit(id, count(row, 0)?, snippet(&text, found.range()))?);
                    }
                }
            }
            Ok(hits)
        })
    }
}
