//! Reads from a server's refusal how much it would have taken.

/// The window to ask a local server for: room for real work, in memory that a laptop has.
pub(crate) const USUAL_WINDOW: u32 = 32_768;
/// A window below this holds no request of Escrow's, so such a figure is taken for a misreading.
const LEAST_WINDOW: u32 = 2048;
/// How far after its phrase a number may stand.
const REACH: usize = 40;

/// A limit that a server has named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// The largest output cap.
    Output(u32),
    /// What the input and the output cap may come to together, with the server's count of the refused input.
    Total { tokens: u32, input: Option<u32> },
}

/// The sizes that a request asked for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sent {
    pub(crate) cap: Option<u32>,
    /// Only where the request sets the window.
    pub(crate) window: Option<u32>,
}

/// `text` is the refusal, in lower case.
pub(crate) fn limit_in(text: &str, sent: Sent) -> Option<Limit> {
    let limit = per_minute(text, sent).or_else(|| output(text)).or_else(|| total(text, sent))?;
    match limit {
        Limit::Total { tokens, .. } if tokens < LEAST_WINDOW => None,
        limit => Some(limit),
    }
}

/// Groq and OpenAI count the cap against the minute's allowance. No wait helps a request that is larger than all of it.
fn per_minute(text: &str, sent: Sent) -> Option<Limit> {
    let (kind, figures) = text.split_once("tokens per min")?;
    let (tokens, requested) = (after(figures, "limit")?, after(figures, "requested")?);
    (requested > tokens).then(|| match kind.split_whitespace().next_back() {
        Some("output") => Limit::Output(tokens),
        Some("input") => Limit::Total { tokens, input: Some(requested) },
        _ => Limit::Total { tokens, input: sent.cap.map(|cap| requested.saturating_sub(cap)) },
    })
}

fn output(text: &str) -> Option<Limit> {
    // Each request spends some of OpenRouter's credit, so the next one affords less.
    if let Some(affordable) = after(text, "can only afford") {
        return Some(Limit::Output(affordable / 10 * 9));
    }
    if !["max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens"]
        .iter()
        .any(|name| text.contains(name))
    {
        return None;
    }
    let largest = before(text, ", which is the maximum allowed")
        .or_else(|| after(text, "supports at most"))
        .or_else(|| after(text, "less than or equal to"))
        .or_else(|| after(text, " [1,"))
        .or_else(|| before(text, " (exclusive)")?.checked_sub(1));
    largest.map(Limit::Output)
}

fn total(text: &str, sent: Sent) -> Option<Limit> {
    let total = |tokens: Option<u32>, input| Some(Limit::Total { tokens: tokens?, input });
    if is_out_of_memory(text) {
        return total(sent.window.map(|window| window / 2), Some(0));
    }
    // vLLM refuses such a cap before it has looked at the input.
    if text.contains("max_model_len")
        && let Some(tokens) = after(text, "cannot be greater than")
    {
        return total(Some(tokens), Some(0));
    }
    for opening in ["prompt is too long:", "exceed context limit:"] {
        if let Some((_, figures)) = text.split_once(opening) {
            return total(after(figures, ">"), after(figures, ""));
        }
    }
    let tokens = [
        "maximum context length is",
        "maximum prompt length is",
        "available context size",
        "maximum number of tokens allowed",
        "too large for model with",
    ];
    let input = [" input tokens", " in the messages", " of text input", " tokens) exceeds"];
    total(
        tokens.iter().find_map(|phrase| after(text, phrase)),
        input.iter().find_map(|phrase| before(text, phrase)),
    )
}

pub(crate) fn is_out_of_memory(text: &str) -> bool {
    ["requires more system memory", "out of memory", "unable to allocate"]
        .iter()
        .any(|sign| text.contains(sign))
}

/// The first number after `phrase`.
fn after(text: &str, phrase: &str) -> Option<u32> {
    let (_, rest) = text.split_once(phrase)?;
    let rest = rest.get(rest.find(|c: char| c.is_ascii_digit()).filter(|at| *at <= REACH)?..)?;
    number(rest.split(|c| !is_numeral(c)).next()?)
}

/// The number that ends where `phrase` begins.
fn before(text: &str, phrase: &str) -> Option<u32> {
    number(text.split_once(phrase)?.0.rsplit(|c| !is_numeral(c)).next()?)
}

fn is_numeral(c: char) -> bool {
    c.is_ascii_digit() || c == ','
}

fn number(numerals: &str) -> Option<u32> {
    numerals.replace(',', "").parse().ok()
}
