//! Finding many known strings at once (Aho-Corasick).
//!
//! The usual crate cannot say how much of a chunk's end might begin a match, which a stream needs.

use std::collections::VecDeque;

use crate::secrets::shapes::{Findings, is_base64};

/// Tools wrap base64 at 60 columns or more.
const WRAP: usize = 60;

const ROOT: usize = 0;

pub(super) struct Automaton {
    nodes: Vec<Node>,
    from_root: [usize; 256],
}

#[derive(Default)]
struct Node {
    children: Vec<(u8, usize)>,
    /// The node of the longest proper suffix.
    fallback: usize,
    depth: usize,
    /// The length of the longest string that ends here.
    matched: usize,
    /// The length of the longest suffix that more text could extend.
    open: usize,
}

impl Automaton {
    pub(super) fn new(strings: impl Iterator<Item = String>) -> Self {
        let mut automaton = Self { nodes: vec![Node::default()], from_root: [ROOT; 256] };
        strings.for_each(|string| automaton.insert(&string));
        let mut queue = VecDeque::from([ROOT]);
        while let Some(parent) = queue.pop_front() {
            for index in 0..automaton.nodes[parent].children.len() {
                let (byte, child) = automaton.nodes[parent].children[index];
                let fallback = if parent == ROOT {
                    automaton.from_root[usize::from(byte)] = child;
                    ROOT
                } else {
                    automaton.step(automaton.nodes[parent].fallback, byte)
                };
                let Node { matched, open, .. } = automaton.nodes[fallback];
                let node = &mut automaton.nodes[child];
                node.fallback = fallback;
                node.matched = node.matched.max(matched);
                node.open = if node.children.is_empty() { open } else { node.depth };
                queue.push_back(child);
            }
        }
        automaton
    }

    fn insert(&mut self, string: &str) {
        let mut at = ROOT;
        for byte in string.bytes() {
            at = self.child(at, byte).unwrap_or_else(|| {
                let child = self.nodes.len();
                self.nodes.push(Node { depth: self.nodes[at].depth + 1, ..Node::default() });
                self.nodes[at].children.reserve_exact(1);
                self.nodes[at].children.push((byte, child));
                child
            });
        }
        self.nodes[at].matched = string.len();
    }

    fn child(&self, node: usize, byte: u8) -> Option<usize> {
        self.nodes[node].children.iter().find(|(label, _)| *label == byte).map(|&(_, child)| child)
    }

    fn step(&self, mut node: usize, byte: u8) -> usize {
        while node != ROOT {
            match self.child(node, byte) {
                Some(child) => return child,
                None => node = self.nodes[node].fallback,
            }
        }
        self.from_root[usize::from(byte)]
    }

    pub(super) fn scan(&self, text: &[u8], from: usize, ended: bool, findings: &mut Findings) {
        let mut node = ROOT;
        // Where the bytes that led to `node` are; wrapping can put line breaks between them.
        let mut path = VecDeque::new();
        for (at, &byte) in text.iter().enumerate().skip(from) {
            if node != ROOT && is_wrap(text, at) && self.child(node, byte).is_none() {
                continue;
            }
            node = self.step(node, byte);
            if node == ROOT {
                continue;
            }
            let Node { depth, matched, .. } = self.nodes[node];
            path.push_back(at);
            path.drain(..path.len() - depth);
            findings.spans.extend(path.get(depth - matched).map(|&start| start..at + 1));
        }
        let open = path.get(path.len() - self.nodes[node].open).filter(|_| !ended);
        findings.undecided = findings.undecided.min(open.copied().unwrap_or(text.len()));
    }
}

/// Whether the byte at `at` is part of a line break after a full line of base64.
fn is_wrap(text: &[u8], at: usize) -> bool {
    let before = &text[..at];
    matches!(text[at], b'\r' | b'\n') && {
        let line = before.strip_suffix(b"\r").unwrap_or(before);
        line.last_chunk::<WRAP>().is_some_and(|line| line.iter().rev().all(|&it| is_base64(it)))
    }
}
