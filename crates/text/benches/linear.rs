//! Each function on 1 MB beside 10 MB, on ordinary input and on its worst: `cargo bench -p escrow-text`.
//! Fails if time grows much faster than size.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use escrow_text::patch::{self, FileChange};
use escrow_text::{EscapeFilter, Redactor, edit, media, rewrite, secrets, tags};

const MB: usize = 1_000_000;
/// Linear time gives about 10 and quadratic 100; the rest is room for caches and a busy machine.
const MAX_RATIO: f64 = 40.0;
/// The size of a streamed chunk: a few tokens.
const CHUNK: usize = 16;

const KEY: &str = "made-up-key-0123456789-abcdefghijklmnopqrstuvwxyz";

/// A name, how to make an input of a size, and what to do with it.
type Case = (&'static str, fn(usize) -> String, fn(&str));

const CASES: &[Case] = &[
    ("tags: one file", |n| format!("<escrow-write path=a>{}</escrow-write>", code(n)), parse_tags),
    ("tags: many", |n| fill("<dyad-write path=\"a\">b</dyad-write> text\n", n), parse_tags),
    ("tags: never finished", |n| fill("<escrow-write <esc<", n), parse_tags),
    ("patch: parse", envelope, |it| keep(patch::parse(it))),
    ("patch: parse and apply", envelope, apply_patch),
    ("edit: exact", code, |it| keep(edit(it.as_bytes(), "v7 =", "w =", false))),
    ("edit: miss", code, |it| keep(edit(it.as_bytes(), "let v7 = g();", "w", false))),
    (
        "edit: overlaps",
        |n| fill("a", n),
        |it| keep(edit(it.as_bytes(), &it[it.len() / 2..], "", false)),
    ),
    ("edit: all, one line", |n| fill("ab ", n), |it| keep(edit(it.as_bytes(), "a", "\n", true))),
    ("rewrite", code, |it| keep(rewrite(it.as_bytes(), &it.replace("0 =", "0  =")))),
    ("redact: whole", code, |it| keep(Redactor::new([KEY]).redact(it))),
    ("redact: stream", code, redact_stream),
    ("redact: endless token", |n| fill("sk-1", n), redact_stream),
    ("redact: near misses", |n| fill("eyJ-made-up-key-", n), redact_stream),
    ("strip escapes", |n| fill("\x1b[31merror\x1b[0m: text\r\n", n), strip_stream),
    ("env: mask and unmask", |n| fill("KEY=\"abc\" # was x1y2z3\nPORT=1\n", n), mask_and_unmask),
    ("env: open quotes", |n| fill("A='\\'\nB=-----BEGIN \n", n), mask_and_unmask),
    (
        "media: prompt",
        |n| fill("draw an image as a.png \" ", n),
        |it| keep(media::name_from_prompt(it)),
    ),
];

fn main() -> ExitCode {
    let first_use = best_of_three(|| keep(Redactor::new([KEY]).redact("text")));
    println!("a redactor with one key, made and used once: {first_use:.1?}");
    println!("{:24} {:>10} {:>10} {:>6}", "", "1 MB", "10 MB", "ratio");
    let mut linear = true;
    for (name, input, run) in CASES {
        let [small, large] = [input(MB), input(10 * MB)].map(|it| best_of_three(|| run(&it)));
        let ratio = large.div_duration_f64(small);
        println!("{name:24} {small:>10.1?} {large:>10.1?} {ratio:>6.1}");
        linear &= ratio <= MAX_RATIO;
    }
    if linear { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn best_of_three(run: impl Fn()) -> Duration {
    let time = |_| {
        let start = Instant::now();
        run();
        start.elapsed()
    };
    (0..3).map(time).min().unwrap_or_default()
}

fn keep<T>(value: T) {
    black_box(value);
}

fn fill(piece: &str, size: usize) -> String {
    piece.repeat(size / piece.len())
}

fn chunks(ascii: &str) -> impl Iterator<Item = &str> {
    (0..ascii.len()).step_by(CHUNK).map(|at| &ascii[at..ascii.len().min(at + CHUNK)])
}

fn code(size: usize) -> String {
    (0..size / 40)
        .map(|n| format!("{:39}\n", format!("    let v{n} = size::<T>(a < b);")))
        .collect()
}

fn envelope(size: usize) -> String {
    let chunks: String =
        (0..size / 40).map(|n| format!("@@\n line {n:08}\n-old line\n+new line\n")).collect();
    format!("*** Begin Patch\n*** Update File: a\n{chunks}*** End Patch\n")
}

fn apply_patch(text: &str) {
    let old = text.lines().filter_map(|line| line.strip_prefix([' ', '-']));
    let file: String = old.flat_map(|line| [line, "\n"]).collect();
    let changes = patch::parse(text).unwrap_or_default();
    assert!(matches!(
        &changes[..],
        [FileChange::Update { chunks, .. }] if patch::apply(file.as_bytes(), chunks).is_ok()
    ));
}

fn parse_tags(text: &str) {
    let mut parser = tags::Parser::default();
    chunks(text).for_each(|chunk| keep(parser.push(chunk)));
    keep(parser.finish());
}

fn redact_stream(text: &str) {
    let mut stream = Redactor::new([KEY]).stream();
    chunks(text).for_each(|chunk| keep(stream.push(chunk)));
    keep(stream.finish());
}

fn strip_stream(text: &str) {
    let mut filter = EscapeFilter::default();
    chunks(text).for_each(|chunk| keep(filter.push(chunk)));
}

fn mask_and_unmask(text: &str) {
    let masked = secrets::mask(secrets::SecretFile::ENV, text.as_bytes(), b"salt");
    assert!(
        secrets::unmask(&masked.bytes, &masked.secrets).is_ok_and(|it| it.bytes == text.as_bytes())
    );
}
