//! The file name that a user asks for, as in "save it as assets/logo.png".

const MAX_NAME: usize = 256;
/// How many words before a name are read.
const REACH: usize = 32;

const EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "webp", "gif"];
const SAVING: &str = "save write output export store";
const MAKING: &str = "generate create make draw render produce design paint";
const IMAGES: &str = "image picture photo logo icon banner illustration drawing artwork graphic \
    diagram sprite avatar background thumbnail";
const OBJECTS: &str = "it this that the result file";
/// With these, "as a.png" compares with a file instead of naming one.
const COMPARING: &str = "same style like with in as similar such than from based";

/// The name that `prompt` gives to the image it asks for, if it gives exactly one. It is unchecked,
/// and applies only when the reply has exactly one item.
pub fn name_from_prompt(prompt: &str) -> Option<&str> {
    let words = words(prompt);
    let mut names = words.iter().enumerate().filter_map(|(at, word)| {
        let (label, name) = match word.split_once([':', '=']) {
            Some((label, name)) if label.eq_ignore_ascii_case("filename") => (true, name),
            _ => (false, *word),
        };
        let name = name.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
        let before = &words[at.saturating_sub(REACH)..at];
        (is_image_name(name) && (label || is_cue(before))).then_some(name)
    });
    let name = names.next()?;
    names.all(|other| other == name).then_some(name)
}

/// Whether `prompt` seems to ask for an image, as "draw me a small logo" does. It is a guess.
pub fn mentions_making_an_image(prompt: &str) -> bool {
    const NEAR: usize = 6;
    let words = prompt.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut verb = None;
    words.enumerate().any(|(at, word)| {
        if among(MAKING, word) {
            verb = Some(at);
        }
        verb.is_some_and(|verb| at - verb <= NEAR)
            && among(IMAGES, word.strip_suffix('s').unwrap_or(word))
    })
}

/// Splits at white space. A quoted file name is one word, without its quotes.
fn words(prompt: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), prompt.trim_start());
    while !rest.is_empty() {
        let (word, after) = quoted_name(rest).unwrap_or_else(|| {
            let mut pairs = rest.char_indices().zip(rest.chars().skip(1));
            let ends = |&((_, it), next): &((_, char), char)| {
                it.is_whitespace() || (matches!(it, ':' | '=') && closing_quote(next).is_some())
            };
            let end = pairs.find(ends).map_or(rest.len(), |((at, it), _)| at + it.len_utf8());
            (rest[..end].trim_end(), &rest[end..])
        });
        words.push(word);
        rest = after.trim_start();
    }
    words
}

fn closing_quote(opening: char) -> Option<char> {
    match opening {
        '"' | '\'' | '`' => Some(opening),
        '“' => Some('”'),
        '‘' => Some('’'),
        _ => None,
    }
}

fn quoted_name(text: &str) -> Option<(&str, &str)> {
    let mut characters = text.chars();
    let closing = closing_quote(characters.next()?)?;
    let rest = characters.as_str();
    let end = crate::truncate(rest, MAX_NAME + closing.len_utf8()).find(closing)?;
    is_image_name(&rest[..end]).then(|| (&rest[..end], &rest[end + closing.len_utf8()..]))
}

fn is_image_name(name: &str) -> bool {
    let Some((stem, extension)) = name.rsplit_once('.') else { return false };
    name.len() <= MAX_NAME
        && EXTENSIONS.iter().any(|it| it.eq_ignore_ascii_case(extension))
        && !stem.is_empty()
        && !stem.ends_with(['/', '\\'])
        && !stem.contains("://")
        && !stem.contains(char::is_control)
}

fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it.eq_ignore_ascii_case(word.trim_start_matches('(')))
}

fn is_cue(before: &[&str]) -> bool {
    match before {
        [.., label] if among("filename: filename=", label) => true,
        [.., label, sign] if among("filename", label) && among(": =", sign) => true,
        [.., verb, it] if among("name call", verb) && among("it", it) => true,
        [rest @ .., last] if among("as to", last) => {
            let is_object = |word: &&&str| among(OBJECTS, word) || among(IMAGES, word);
            let verb = rest.iter().rev().find(|word| !is_object(word));
            verb.is_some_and(|verb| among(SAVING, verb))
                || (among("as", last) && asks_for_image(rest))
        }
        _ => false,
    }
}

/// Whether `words` end like "draw a small logo" or "generate an image of a red panda".
fn asks_for_image(words: &[&str]) -> bool {
    let Some(verb) = words.iter().rposition(|word| among(MAKING, word)) else { return false };
    let request = &words[verb + 1..];
    let thing = request.split(|word| among("of", word)).next().unwrap_or(request);
    thing.last().is_some_and(|noun| among(IMAGES, noun))
        && !request.iter().any(|word| among(COMPARING, word) || word.ends_with(['.', '!', '?']))
}
