//! What a Claude model's name says about its rules, under any provider's spelling of it.

/// Whether the model ties each thinking block to all that came before it, and always thinks unless told otherwise.
pub(crate) fn binds_thinking(model: &str) -> bool {
    let Some(name) = own_name(model) else { return false };
    let mut words = name.split(['-', '.']).skip(1);
    let family = words.next().unwrap_or_default();
    // A date after the version is no part of it.
    let mut number = || words.next().filter(|it| it.len() < 3)?.parse::<u8>().ok();
    let Some(major) = number() else { return false };
    let version = (major, number().unwrap_or(0));
    match family {
        "fable" | "mythos" => version >= (5, 1),
        _ => family.parse::<u8>().is_err() && version >= (5, 5),
    }
}

/// Anthropic's own name for the model, without the prefixes and suffixes of clouds and routers.
pub(crate) fn own_name(model: &str) -> Option<String> {
    let model = model.to_ascii_lowercase();
    let name = model.get(model.find("claude-")?..)?.split(['@', ':', '[']).next()?;
    Some(name.trim_end_matches("-v1").replace('.', "-"))
}
