//! Gives a value the type that its schema asks for, where that cannot change its meaning.

use serde_json::Value;

use super::shape::Shape;

/// From here on, a float no longer holds every whole number.
const EXACT_BELOW: f64 = (1_u64 << 53) as f64;

/// Makes `2.0` into `2` where an integer is wanted.
pub(super) fn make_whole(shape: &Shape<'_>, value: &mut Value) {
    if let Some(number) = value.as_f64().filter(|_| value.is_f64())
        && number.fract() == 0.0
        && number.abs() < EXACT_BELOW
        && shape.has_type("integer")
    {
        *value = (number as i64).into();
    }
}

/// Reads a string as the number, boolean, list or object that it spells. Where text may stand, it stays text.
pub(super) fn unquote(shape: &Shape<'_>, value: &mut Value) {
    if let Some(text) = value.as_str().filter(|_| !shape.takes(value))
        && let Some(meant) = spelt(shape, text.trim()).filter(|meant| shape.takes(meant))
    {
        *value = meant;
    }
}

fn spelt(shape: &Shape<'_>, text: &str) -> Option<Value> {
    match serde_json::from_str::<Value>(text) {
        Ok(Value::Null) => None,
        // Its last digits would be lost.
        Ok(Value::Number(number)) if number.is_f64() && number.as_f64()?.abs() >= EXACT_BELOW => {
            None
        }
        Ok(parsed) => Some(parsed),
        Err(_) if text.eq_ignore_ascii_case("true") => Some(true.into()),
        Err(_) if text.eq_ignore_ascii_case("false") => Some(false.into()),
        Err(_) => {
            let is_list_of_one = shape.item().has_type("string") && is_one_word(text);
            is_list_of_one.then(|| vec![text].into())
        }
    }
}

/// Anything else may be several items, a list that was cut, or a way to say that there is no item.
fn is_one_word(text: &str) -> bool {
    !text.is_empty()
        && !text.eq_ignore_ascii_case("none")
        && !text.starts_with(['[', '{', '"', '\''])
        && !text.contains(|it: char| it.is_whitespace() || matches!(it, ',' | ';'))
}
