//! What a remark's words say about the code that was in its place.

/// Longer remarks explain something.
const MAX_REMARK: usize = 160;

/// Words that point at text which is not shown.
const POINTERS: &str = "rest remainder remaining existing previous original other same everything";
const OMISSION_WORDS: &str = "unchanged unmodified untouched omitted elided truncated snip snipped";
const CODE: &str = "code file content contents implementation function functions method methods \
    class classes component components module imports logic lines styles css html jsx markup tests \
    body script config configuration definitions routes handlers document sections everything";
const FILLER: &str = "the of your my this all else is are as it and here goes go remains remain \
    stays stay keep kept left before above below no changes change continues exactly";
const ENDINGS: [&str; 4] = ["the same", "as before", "as is", "as it was"];
/// Parts of "unchanged", "omitted" and "the rest" in other languages.
const FOREIGN_OMISSION_WORDS: &str = "unverändert|restlich|wie zuvor|wie bisher|sin cambios|resto d|inchangé|\
    reste d|invariat|inalterad|ongewijzigd|bez zmian|без изменений|остальн|不变|不變|其余|省略|\
    変更なし|残り|생략|나머지";
/// Words that own up to a deletion.
const GONE: &str = "removed deleted dropped moved deprecated obsolete superseded replaced retired \
    unused intentionally deliberately disabled now longer";
/// Words by which even "removed" means "not shown".
const NOT_SHOWN: &str = "brevity space clarity readability short shorten concise length snippet \
    display listing output response before earlier change changes changed shown show repeated";

pub(super) enum Wording {
    /// It says that code is left out.
    StatesOmission,
    /// It begins with dots, or has a word that often means so.
    HintsAtOmission,
    /// It says that the code is gone for good, which misleads nobody.
    StatesDeletion,
    Other,
}

impl Wording {
    /// Judges the lines of one remark. A sentence may be wrapped over several.
    pub(super) fn of<'a>(lines: impl Iterator<Item = &'a str>) -> Self {
        let mut sentences: Vec<String> = Vec::new();
        for line in lines.filter(|line| !line.is_empty()) {
            let goes_on = line.starts_with(char::is_lowercase) && !line.starts_with("rest ");
            match sentences.last_mut().filter(|last| goes_on && !last.ends_with(['.', ':'])) {
                Some(last) => last.extend([" ", &line.to_lowercase()]),
                None => sentences.push(line.to_lowercase()),
            }
        }
        let short = || sentences.iter().filter(|it| it.len() <= MAX_REMARK);
        let any = |list| sentences.iter().flat_map(|it| words(it)).any(|word| among(list, word));
        if short().any(|it| states_omission(it)) {
            Self::StatesOmission
        } else if short().any(|it| hints(it)) {
            Self::HintsAtOmission
        } else if any(GONE) && !any(NOT_SHOWN) && !any(POINTERS) && !any(OMISSION_WORDS) {
            Self::StatesDeletion
        } else {
            Self::Other
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty())
}

pub(super) fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

pub(super) fn starts_with_dots(text: &str) -> bool {
    let text = text.trim_start_matches([' ', '(', '[']);
    text.starts_with("...") || text.starts_with(['…', '⋯', '⋮'])
}

fn hints(remark: &str) -> bool {
    let is_brief = words(remark).nth(6).is_none();
    starts_with_dots(remark)
        || (is_brief && FOREIGN_OMISSION_WORDS.split('|').any(|it| remark.contains(it)))
}

fn states_omission(remark: &str) -> bool {
    let words: Vec<_> = words(remark).collect();
    let any = |list| words.iter().any(|word| among(list, word));
    let phrase = words.join(" ");
    let Some(last) = words.last() else { return false };
    let concludes = among(OMISSION_WORDS, last) || ENDINGS.iter().any(|end| phrase.ends_with(end));
    let stock =
        |word: &&str| [POINTERS, OMISSION_WORDS, CODE, FILLER].iter().any(|it| among(it, word));
    let opens = words.iter().take(2).any(|word| among(POINTERS, word));
    let names_rest = phrase.contains("rest of") || (any("existing remaining") && any("code"));
    let trails_off = remark.ends_with("...") && words.len() <= 4;
    (starts_with_dots(remark) && (opens || concludes || any(OMISSION_WORDS)))
        || (words.iter().all(stock) && (concludes || names_rest || (opens && *last == "here")))
        || (opens && any(CODE) && (concludes || trails_off))
        || (phrase.ends_with("for brevity") && (any(OMISSION_WORDS) || any(GONE)))
        || phrase.starts_with("keep existing code")
}
