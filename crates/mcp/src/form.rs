//! A server's own questions to the user (elicitation), asked one field at a time.

use escrow_text::{ellipsize, visible};
use futures_util::future::BoxFuture;
use serde_json::{Map, Value};

const DECLINE: &str = "(decline)";
const SKIP: &str = "(leave empty)";
const MAX_FIELDS: usize = 32;
const TRIES: usize = 3;

/// How a server's questions reach the user.
pub trait FormAsker: Sync {
    /// Whether a person is there to answer.
    fn is_attended(&self) -> bool;

    /// Tells the user something.
    fn warn(&self, message: String);

    /// Asks one question with suggested answers. Returns `None` if no answer came.
    fn ask(&self, text: String, options: Vec<String>) -> BoxFuture<'_, Option<String>>;
}

/// The person's answers, or `None` to decline. Only a person can accept, even where every field has a default.
pub(crate) async fn fill(server: &str, form: &Value, user: &dyn FormAsker) -> Option<Value> {
    let schema = &form["requestedSchema"];
    let fields = schema["properties"].as_object().filter(|fields| fields.len() <= MAX_FIELDS)?;
    if !user.is_attended() {
        user.warn(format!("The MCP server {server} asked a question, and nobody is there to ask."));
        return None;
    }
    let message = ellipsize(form["message"].as_str().unwrap_or_default(), 4000);
    let ask = async |about: &str, mut options: Vec<String>| {
        options.push(DECLINE.into());
        let text = visible(&format!("The MCP server {server} asks: {message}{about}")).into_owned();
        let options = options.iter().map(|option| visible(option).into_owned()).collect();
        user.ask(text, options).await.filter(|answer| answer != DECLINE)
    };
    if fields.is_empty() {
        ask("", vec!["yes".into()]).await.filter(|answer| answer == "yes")?;
    }
    let mut content = Map::new();
    'fields: for (name, field) in fields {
        let is_required =
            schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
        let description = field["description"].as_str().map(|text| format!(": {text}"));
        let about = format!(
            "\n{} ({}){}",
            field["title"].as_str().unwrap_or(name),
            field["type"].as_str().unwrap_or("string"),
            description.unwrap_or_default()
        );
        for _ in 0..TRIES {
            let mut options = suggestions(field);
            options.extend((!is_required).then(|| SKIP.into()));
            let answer = ask(&about, options).await?;
            if !is_required && (answer == SKIP || answer.is_empty()) {
                continue 'fields;
            }
            if let Some(value) = understand(field, answer.trim()) {
                content.insert(name.clone(), value);
                continue 'fields;
            }
        }
        return None;
    }
    Some(content.into())
}

/// The values that a field is limited to, if any.
fn choices(field: &Value) -> Vec<&str> {
    let field = field.get("items").unwrap_or(field);
    let listed = ["enum", "oneOf", "anyOf"].into_iter().filter_map(|key| field[key].as_array());
    listed.flatten().filter_map(|choice| choice.get("const").unwrap_or(choice).as_str()).collect()
}

/// The default comes first.
fn suggestions(field: &Value) -> Vec<String> {
    let mut all: Vec<String> = field.get("default").map(typed).into_iter().collect();
    let others = if field["type"] == "boolean" { vec!["yes", "no"] } else { choices(field) };
    for other in others {
        if all.iter().all(|known| known != other) {
            all.push(other.into());
        }
    }
    all
}

fn typed(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Bool(yes) => if *yes { "yes" } else { "no" }.into(),
        Value::Array(items) => items.iter().map(typed).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

fn understand(field: &Value, answer: &str) -> Option<Value> {
    let choices = choices(field);
    let chosen = |word: &str| (choices.is_empty() || choices.contains(&word)).then(|| word.into());
    match field["type"].as_str() {
        Some("boolean") => match answer.to_lowercase().as_str() {
            "yes" | "y" | "true" => Some(true.into()),
            "no" | "n" | "false" => Some(false.into()),
            _ => None,
        },
        Some("integer") => answer.parse::<i64>().ok().map(Value::from),
        Some("number") => answer.parse().ok().map(Value::Number),
        Some("array") => answer.split(',').map(str::trim).map(chosen).collect::<Option<Value>>(),
        _ => chosen(answer),
    }
}
