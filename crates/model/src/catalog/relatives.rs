//! Guesses at a model that the catalog lacks, from the newest one like it that is no newer.

use super::ModelInfo;
use crate::claude;

/// The provider under which the catalog has each maker's own models.
const MAKERS: [(&str, &str); 4] =
    [("claude", "anthropic"), ("gpt", "openai"), ("gemini", "google"), ("grok", "xai")];

/// A model's name, split into what stays from release to release and what counts up.
struct Name<'a> {
    family: Vec<&'a str>,
    version: Vec<u32>,
}

impl<'a> Name<'a> {
    fn of(model: &'a str) -> Self {
        let (mut family, mut version, mut is_dated) = (Vec::new(), Vec::new(), false);
        for word in model.split(['-', '.']).filter(|word| !["latest", "preview"].contains(word)) {
            match word.parse() {
                Ok(_) if is_dated || word.len() > 2 => is_dated = true,
                Ok(number) => version.push(number),
                Err(_) => family.push(word),
            }
        }
        Self { family, version }
    }
}

/// `rows` are the catalog's names and their JSON. No price is guessed.
pub(super) fn inherit<'a>(
    name: &str,
    rows: impl Iterator<Item = (&'a str, &'a str)>,
) -> Option<ModelInfo> {
    let model = name.rsplit('/').next()?;
    let model = claude::own_name(model).unwrap_or_else(|| model.to_ascii_lowercase());
    let own = Name::of(&model);
    let (_, maker) = MAKERS.iter().find(|(brand, _)| own.family.first() == Some(brand))?;
    let mut relatives: Vec<_> = rows
        .filter_map(|(name, row)| {
            let other = name.strip_prefix(maker)?.strip_prefix('/')?;
            let Name { family, version } = Name::of(other);
            let is_family = family == own.family;
            let is_related =
                is_family || (family.first() == own.family.first() && !version.is_empty());
            // Of two of one version, the plainer name is the likelier match.
            (is_related && version <= own.version)
                .then_some(((other == model, is_family, version, usize::MAX - other.len()), row))
        })
        .collect();
    relatives.sort();
    relatives.into_iter().rev().find_map(|((is_same, is_family, ..), row)| {
        let known: ModelInfo = serde_json::from_str(row).ok()?;
        if is_same {
            return Some(ModelInfo { price: None, image_output: false, ..known });
        }
        (is_family || (known.tools && !known.image_output)).then(|| ModelInfo {
            context: known.context,
            max_input: known.max_input,
            max_output: known.max_output,
            reasoning: known.reasoning,
            // A newer model may have lost the off switch.
            efforts: known.efforts.into_iter().filter(|effort| effort != "none").collect(),
            min_thinking_budget: known.min_thinking_budget,
            ..ModelInfo::default()
        })
    })
}
