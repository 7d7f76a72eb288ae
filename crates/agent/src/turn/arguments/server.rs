//! The arguments of an MCP server's tool. Only the server knows what it takes, so nothing is left out.

use serde_json::{Map, Value};

use super::convert::{make_whole, unquote};
use super::names::{is_spelling_of, only};
use super::shape::Shape;

/// Strings can hold more strings, so the parser's own limit does not bound the depth.
const MAX_DEPTH: usize = 64;

/// Whether a string may be read as the value that it spells.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Strings {
    Kept,
    Unquoted,
}

/// Returns what `arguments` may mean, best first: with names spelt as in the schema, then with its types too.
pub(crate) fn readings(schema: &Value, arguments: &Value) -> [Value; 2] {
    [Strings::Kept, Strings::Unquoted].map(|strings| {
        let mut reading = arguments.clone();
        adjust(&Shape::of(schema), &mut reading, strings, MAX_DEPTH);
        reading
    })
}

fn adjust(shape: &Shape<'_>, value: &mut Value, strings: Strings, depth_left: usize) {
    let Some(depth_left) = depth_left.checked_sub(1) else { return };
    if strings == Strings::Unquoted {
        unquote(shape, value);
    }
    make_whole(shape, value);
    match value {
        Value::Array(items) => {
            let shape = shape.item();
            items.iter_mut().for_each(|item| adjust(&shape, item, strings, depth_left));
        }
        Value::Object(fields) => {
            if !shape.is_map() {
                respell(&shape.names(), fields);
            }
            for (name, field) in fields {
                adjust(&shape.property(name), field, strings, depth_left);
            }
        }
        _ => {}
    }
}

/// A key keeps its spelling if the right one is taken, so that no value replaces another.
fn respell(names: &[&str], fields: &mut Map<String, Value>) {
    let right = |key: &String| {
        let name = only(names.iter().filter(|name| is_spelling_of(name, key)))?;
        Some((key.clone(), *name))
    };
    for (key, name) in fields.keys().filter_map(right).collect::<Vec<_>>() {
        if !fields.contains_key(name)
            && let Some(value) = fields.shift_remove(&key)
        {
            fields.insert(name.into(), value);
        }
    }
}
