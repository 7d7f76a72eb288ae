//! The SEARCH and REPLACE blocks in a search-replace tag.

use super::build::fence;
use crate::document::Document;
use crate::edit::find::{Scope, find};
use crate::edit::{EditError, editable, only_match, replace_found};
use crate::lines::lines;

/// Each block takes a pass over the file.
const MAX_BLOCKS: usize = 200;

const SEARCH: &str = "<<<<<<< SEARCH";
const DIVIDER: &str = "=======";
const REPLACE: &str = ">>>>>>> REPLACE";

/// Why a search-replace tag changed nothing. Blocks and lines are numbered from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BlockError {
    #[error(
        "expected `{expected}` at line {line} of the tag's body. Nothing was changed. A block is \
         `{SEARCH}`, the old lines, `{DIVIDER}`, the new lines and `{REPLACE}`; put a backslash \
         before a line of the file that looks like one of these."
    )]
    Syntax { line: usize, expected: &'static str },
    #[error("the tag has over {MAX_BLOCKS} blocks. Nothing was changed. Write the whole file.")]
    TooMany,
    #[error("block {block}: {cause}")]
    Block { block: usize, cause: EditError },
}

#[derive(Default)]
struct Block {
    old: String,
    new: String,
}

/// Applies all of `blocks`, each to the result of the one before, or none.
///
/// A block matches whole lines, by the rules of [`edit`](crate::edit()). Failing that, a one-line
/// block may match whole words inside a line.
pub fn search_replace(original: &[u8], blocks: &str) -> Result<Vec<u8>, BlockError> {
    let blocks = parse(blocks)?;
    let document = editable(original).map_err(|cause| BlockError::Block { block: 1, cause })?;
    let encoding = document.encoding();
    (1..).zip(&blocks).try_fold(original.to_vec(), |bytes, (number, block)| {
        apply(&Document::new(&bytes, encoding), block)
            .map_err(|cause| BlockError::Block { block: number, cause })
    })
}

/// The old and the new text of each block, or none if the blocks cannot be read.
pub fn search_replace_pairs(blocks: &str) -> Vec<(String, String)> {
    parse(blocks).into_iter().flatten().map(|Block { old, new }| (old, new)).collect()
}

fn apply(document: &Document, Block { old, new }: &Block) -> Result<Vec<u8>, EditError> {
    if old.trim().is_empty() {
        return Err(EditError::EmptySearch);
    }
    let text = document.text();
    let (bare_old, bare_new) = without_blank_edges(old, new);
    let mut attempts =
        vec![(old.as_str(), new.as_str(), Scope::Lines), (bare_old, bare_new, Scope::Lines)];
    if lines(bare_old).count() == 1 && lines(bare_new).count() <= 1 {
        attempts.push((bare_old.trim_end(), bare_new.trim_end(), Scope::Words));
    }
    attempts.dedup();
    for (old, new, scope) in attempts {
        if let Some(found) = find(text, old, scope)? {
            return Ok(replace_found(document, &only_match(text, found)?, old, new)?.bytes);
        }
    }
    Err(EditError::not_found(text, old, new))
}

/// Drops the empty lines around `old`, and as many around `new`.
fn without_blank_edges<'a>(mut old: &'a str, mut new: &'a str) -> (&'a str, &'a str) {
    let shorter = |text: &'a str| text.strip_suffix('\n').filter(|rest| rest.ends_with('\n'));
    while let Some(rest) = old.strip_prefix('\n') {
        (old, new) = (rest, new.strip_prefix('\n').unwrap_or(new));
    }
    while let Some(rest) = shorter(old) {
        (old, new) = (rest, shorter(new).unwrap_or(new));
    }
    (old, new)
}

fn parse(body: &str) -> Result<Vec<Block>, BlockError> {
    let (mut blocks, mut block) = (Vec::new(), Block::default());
    let (mut expected, mut number) = (SEARCH, 0);
    for line in lines(body).map(|line| line.content) {
        number += 1;
        match marker(line) {
            Some(SEARCH) if expected == SEARCH => expected = DIVIDER,
            Some(DIVIDER) if expected == DIVIDER => expected = REPLACE,
            Some(REPLACE) if expected == REPLACE => {
                if blocks.len() == MAX_BLOCKS {
                    return Err(BlockError::TooMany);
                }
                blocks.push(std::mem::take(&mut block));
                expected = SEARCH;
            }
            None if expected == DIVIDER => block.old.extend([unescape(line), "\n"]),
            None if expected == REPLACE => block.new.extend([unescape(line), "\n"]),
            None if line.trim().is_empty() || fence(line).is_some() => {}
            _ => return Err(BlockError::Syntax { line: number, expected }),
        }
    }
    if expected != SEARCH || blocks.is_empty() {
        return Err(BlockError::Syntax { line: number + 1, expected });
    }
    Ok(blocks)
}

fn marker(line: &str) -> Option<&'static str> {
    let line = line.trim_end();
    let with_stray_bracket = line.strip_suffix('>') == Some(SEARCH);
    [SEARCH, DIVIDER, REPLACE].into_iter().find(|&marker| line == marker || with_stray_bracket)
}

fn unescape(line: &str) -> &str {
    let like_marker =
        |rest: &&str| ["<<<<<<<", DIVIDER, ">>>>>>>"].iter().any(|it| rest.starts_with(it));
    line.strip_prefix('\\').filter(like_marker).unwrap_or(line)
}
