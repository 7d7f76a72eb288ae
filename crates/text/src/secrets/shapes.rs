//! Secrets that can be told by their shape: vendors' tokens, JSON Web Tokens and private keys.

use std::ops::Range;

use super::values::is_random;

/// A token's prefix, the characters that follow, and the least number of them.
type Shape = (&'static str, fn(u8) -> bool, usize);

const TOKENS: &[Shape] = &[
    ("sk-", is_url_safe, 20),
    ("sk_live_", is_alphanumeric, 16),
    ("sk_test_", is_alphanumeric, 16),
    ("rk_live_", is_alphanumeric, 16),
    ("whsec_", is_alphanumeric, 24),
    ("ghp_", is_alphanumeric, 30),
    ("gho_", is_alphanumeric, 30),
    ("ghu_", is_alphanumeric, 30),
    ("ghs_", is_alphanumeric, 30),
    ("ghr_", is_alphanumeric, 30),
    ("github_pat_", is_url_safe, 40),
    ("glpat-", is_url_safe, 20),
    ("gsk_", is_alphanumeric, 40),
    ("xai-", is_alphanumeric, 40),
    ("xoxb-", is_url_safe, 20),
    ("xoxp-", is_url_safe, 20),
    ("xapp-", is_url_safe, 20),
    ("hf_", is_alphanumeric, 30),
    ("npm_", is_alphanumeric, 36),
    ("pypi-AgE", is_url_safe, 40),
    ("sbp_", is_alphanumeric, 40),
    ("sb_secret_", is_url_safe, 20),
    ("glptt-", is_url_safe, 40),
    ("dop_v1_", is_alphanumeric, 64),
    ("shpat_", is_alphanumeric, 32),
    ("shpss_", is_alphanumeric, 32),
    ("lin_api_", is_alphanumeric, 40),
    ("rubygems_", is_alphanumeric, 48),
    ("sntrys_", is_url_safe, 40),
    ("hvs.", is_url_safe, 24),
    ("ya29.", is_url_safe, 40),
    ("AGE-SECRET-KEY-1", is_upper_case, 58),
    ("AKIA", is_upper_case, 16),
    ("ASIA", is_upper_case, 16),
    ("AIza", is_url_safe, 35),
    ("GOCSPX-", is_url_safe, 24),
];

/// For each byte that can begin a shape, a set of the ASCII bytes that can follow it. Most words begin
/// with the first letter of some token, so one byte alone would rule out too little. As a `const`, the
/// table would be copied at each use.
static SECOND_BYTES: [u128; 256] = {
    let mut second = [0; 256];
    let mut index = 0;
    while index < TOKENS.len() {
        let prefix = TOKENS[index].0.as_bytes();
        second[prefix[0] as usize] |= 1 << prefix[1];
        index += 1;
    }
    second[b'e' as usize] |= 1 << b'y';
    second[b'-' as usize] |= 1 << b'-';
    second[b':' as usize] |= 1 << b'/';
    second
};

/// The most text between the lines of a key: headers, quoting, or a search tool's prefixes.
const KEY_GAP: usize = 256;
/// The least length of a line of key material.
const KEY_LINE: usize = 40;

fn is_alphanumeric(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
}

fn is_url_safe(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

fn is_upper_case(byte: u8) -> bool {
    byte.is_ascii_uppercase() || byte.is_ascii_digit()
}

fn may_begin_shape(first: u8, second: Option<u8>) -> bool {
    let followers = SECOND_BYTES[usize::from(first)];
    followers != 0 && second.is_none_or(|it| it.is_ascii() && followers & (1 << it) != 0)
}

pub(super) fn scan(text: &[u8], from: usize, ended: bool, findings: &mut Findings) {
    let mut at = from;
    while let Some(&byte) = text.get(at) {
        if !may_begin_shape(byte, text.get(at + 1).copied())
            || (!matches!(byte, b'-' | b':') && !starts_word(&text[..at]))
        {
            at += 1;
            continue;
        }
        let mut reader = Reader { text: &text[at..], at: 0, skipped: 0, reached_end: false };
        let length = match byte {
            b'-' => reader.private_key(),
            b'e' => reader.web_token(),
            b':' => reader.url_password(),
            _ => reader.vendor_token(),
        };
        if reader.reached_end && !ended {
            findings.undecided = at;
            return;
        }
        findings.spans.extend(length.map(|length| at + reader.skipped..at + length));
        at += length.unwrap_or(1);
    }
}

/// Returns the places in `text` that have the shape of a secret.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let mut findings = Findings { spans: Vec::new(), undecided: text.len() };
    scan(text.as_bytes(), 0, true, &mut findings);
    findings.spans
}

/// Returns the start by which a vendor's token is recognised, or nothing.
pub(super) fn prefix_of(value: &str) -> &'static str {
    TOKENS
        .iter()
        .map(|(prefix, ..)| *prefix)
        .find(|prefix| value.starts_with(prefix))
        .unwrap_or_default()
}

/// Whether `text` starts with a private key, header and key material both.
pub(crate) fn starts_with_private_key(text: &[u8]) -> bool {
    Reader { text, at: 0, skipped: 0, reached_end: false }.private_key().is_some()
}

/// A word also starts after an escape such as `\n` or `%3D`.
fn starts_word(before: &[u8]) -> bool {
    matches!(before, [.., b'\\', _] | [.., b'%', _, _])
        || before.last().is_none_or(|byte| !byte.is_ascii_alphanumeric())
}

/// Reads one candidate, and notes whether the answer depended on where the text ends.
struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    /// How much at the start is only the context of the secret.
    skipped: usize,
    reached_end: bool,
}

impl<'a> Reader<'a> {
    fn literal(&mut self, literal: &str) -> Option<()> {
        let rest = &self.text[self.at..];
        if rest.first().is_some_and(|byte| literal.as_bytes().first() != Some(byte)) {
            return None;
        }
        self.reached_end |= rest.len() < literal.len() && literal.as_bytes().starts_with(rest);
        rest.starts_with(literal.as_bytes()).then(|| self.at += literal.len())
    }

    fn run(&mut self, class: fn(u8) -> bool, max: usize) -> &'a [u8] {
        let rest = &self.text[self.at..];
        let length = rest.iter().take(max).take_while(|&&byte| class(byte)).count();
        self.reached_end |= length == rest.len();
        self.at += length;
        &rest[..length]
    }

    fn vendor_token(&mut self) -> Option<usize> {
        let &(prefix, class, least) = TOKENS.iter().find(|it| self.literal(it.0).is_some())?;
        let start = self.run(class, 64);
        // Names such as `sk-fading-circle-animation` are lower-case words.
        let is_name = prefix == "sk-" && start.iter().all(|it| matches!(it, b'a'..=b'z' | b'-'));
        // Manuals fill a token with the letter x, or say that it is an example.
        let is_dummy = start.windows(12).any(|it| it.eq_ignore_ascii_case(b"xxxxxxxxxxxx"))
            || start.ends_with(b"EXAMPLE");
        if start.len() < least || is_name || is_dummy {
            return None;
        }
        self.run(class, usize::MAX);
        Some(self.at)
    }

    fn web_token(&mut self) -> Option<usize> {
        self.literal("eyJ")?;
        self.run(is_url_safe, 512);
        self.literal(".eyJ")?;
        self.run(is_url_safe, usize::MAX);
        self.literal(".")?;
        self.run(is_url_safe, usize::MAX);
        Some(self.at)
    }

    /// Finds a random password in `://user:password@`. A guessable one is usually an example.
    fn url_password(&mut self) -> Option<usize> {
        self.literal("://")?;
        self.run(|byte| is_url_safe(byte) || b".%+".contains(&byte), 128);
        self.literal(":")?;
        self.skipped = self.at;
        let password = self.run(|byte| is_url_safe(byte) || b".%+~!*=^".contains(&byte), 512);
        let end = self.at;
        self.literal("@")?;
        is_random(str::from_utf8(password).ok()?).then_some(end)
    }

    fn key_label(&mut self) -> Option<()> {
        let label = self.run(|byte| byte == b' ' || is_upper_case(byte), 40);
        memchr::memmem::find(label, b"PRIVATE KEY")?;
        self.literal("-----")
    }

    /// A header alone, as in code that parses keys, is no secret. A key that was cut short is.
    fn private_key(&mut self) -> Option<usize> {
        self.literal("-----BEGIN ")?;
        self.key_label()?;
        let (header_end, mut end) = (self.at, None);
        while self.at - end.unwrap_or(header_end) <= KEY_GAP {
            if self.literal("-----END ").is_some() {
                self.key_label();
                return end.map(|_| self.at);
            }
            match self.run(is_base64, usize::MAX).len() {
                0 if self.at == self.text.len() => break,
                0 => self.at += 1,
                KEY_LINE.. => end = Some(self.at),
                _ => {}
            }
        }
        end
    }
}

/// The secrets in a text, and the offset from which more text could change that.
pub(super) struct Findings {
    pub(super) spans: Vec<Range<usize>>,
    pub(super) undecided: usize,
}

pub(super) fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}
