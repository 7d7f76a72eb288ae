//! Reads the `hooks` of a settings file.

use std::time::Duration;

use escrow_text::ellipsize;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::event::HookEvent;
use crate::filter::{Condition, Matcher};
use crate::tools::ToolView;

const LONGEST: Duration = Duration::from_secs(3600);

/// Whose file it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The user's own, for every project.
    User,
    /// One project's.
    Project,
}

/// One command, and when it runs.
#[derive(Clone, Debug)]
pub struct Hook {
    /// Its event.
    pub event: HookEvent,
    /// A script for the shell.
    pub command: String,
    /// How long it may run.
    pub timeout: Duration,
    /// The user has marked it to run outside the sandbox.
    pub is_unconfined: bool,
    /// It is marked `async`, so it decides nothing.
    pub only_observes: bool,
    matcher: Matcher,
    condition: Option<Condition>,
}

impl Hook {
    /// Whether it is for this tool, kind of start, kind of notification or kind of helper.
    pub fn is_for(&self, subject: &str) -> bool {
        self.matcher.matches(subject)
    }

    /// Whether it is for this call.
    pub fn is_for_call(&self, view: &ToolView) -> bool {
        view.names().any(|name| self.is_for(name))
            && self.condition.as_ref().is_none_or(|it| it.matches(view))
    }
}

/// What one file says.
#[derive(Debug, Default)]
pub struct Settings {
    /// The hooks that can run, in the file's order.
    pub hooks: Vec<Hook>,
    /// What does not work as the file says, each as a clause.
    pub problems: Vec<String>,
}

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Value>,
}

#[derive(Deserialize)]
struct Entry {
    command: String,
    args: Option<Vec<String>>,
    timeout: Option<f64>,
    shell: Option<String>,
    #[serde(rename = "if")]
    condition: Option<String>,
    #[serde(default, rename = "async")]
    is_async: bool,
    #[serde(default)]
    unconfined: bool,
}

/// The part of a settings file that is about hooks, in one spelling, or `None` if it has none.
/// Text that is not JSON comes back as it is, for [`Settings::parse`] to refuse.
pub fn hooks_part(text: &str) -> Option<String> {
    match events_in(text) {
        Ok(events) if events.is_empty() => None,
        Ok(events) => Some(format!("{:#}\n", json!({"hooks": events}))),
        Err(_) => text.contains("hooks").then(|| text.to_owned()),
    }
}

fn events_in(text: &str) -> Result<Map<String, Value>, String> {
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    let mut file: Map<String, Value> = serde_json::from_str(text).map_err(|it| it.to_string())?;
    match file.remove("hooks") {
        _ if file.get("disableAllHooks") == Some(&Value::Bool(true)) => Ok(Map::new()),
        Some(Value::Object(events)) => Ok(events),
        // A file that holds only hooks is often written without the outer key.
        None | Some(Value::Null) => {
            file.retain(|key, value| key.starts_with(char::is_uppercase) && value.is_array());
            Ok(file)
        }
        Some(_) => Err("`hooks` must be an object with an event's name for each key".into()),
    }
}

impl Settings {
    /// Fails only if the whole file cannot be read. A hook that cannot run is among the problems.
    pub fn parse(text: &str, owner: Owner) -> Result<Self, String> {
        let (mut settings, mut unknown) = (Self::default(), Vec::new());
        for (name, groups) in events_in(text)? {
            let Ok(event) = HookEvent::deserialize(Value::from(&*name)) else {
                unknown.extend((groups != json!([])).then_some(name));
                continue;
            };
            match Vec::<Group>::deserialize(groups) {
                Ok(groups) => groups.into_iter().for_each(|it| settings.add(event, it, owner)),
                Err(why) => settings.report(format!(
                    "the {event} hooks do not run, as they are not a list of objects with `hooks` ({why})"
                )),
            }
        }
        if !unknown.is_empty() {
            let names = unknown.join(", ");
            settings
                .report(format!("the hooks for {names} do not run, as Escrow has no such event"));
        }
        Ok(settings)
    }

    fn add(&mut self, event: HookEvent, group: Group, owner: Owner) {
        let text = group.matcher.filter(|_| event.takes_a_matcher()).unwrap_or_default();
        let Some(matcher) = Matcher::parse(&text) else {
            return self.report(format!(
                "the {event} hooks for {text:?} do not run, as that is no regular expression, or one with look-around"
            ));
        };
        if event == HookEvent::SessionStart
            && !["startup", "resume"].iter().any(|source| matcher.matches(source))
        {
            return self.report(format!(
                "the {event} hooks for {text:?} do not run, as Escrow has only startup and resume"
            ));
        }
        for entry in group.hooks {
            match self.read(event, &matcher, entry, owner) {
                Ok(hook) => self.hooks.push(hook),
                Err(why) => self.report(format!("a {event} hook does not run, as {why}")),
            }
        }
    }

    fn read(
        &mut self,
        event: HookEvent,
        matcher: &Matcher,
        entry: Value,
        owner: Owner,
    ) -> Result<Hook, String> {
        if let Some(kind) = entry.get("type").filter(|kind| *kind != "command") {
            return Err(format!("its type is {kind}, and Escrow has only \"command\""));
        }
        let entry = Entry::deserialize(entry).map_err(|why| format!("it is malformed ({why})"))?;
        if let Some(shell) = entry.shell.filter(|shell| shell != "bash") {
            return Err(format!("its shell is {shell:?}, and Escrow has only \"bash\""));
        }
        let condition = match entry.condition {
            Some(_) if !event.is_about_a_call() => return Err("`if` is only for tools".into()),
            Some(rule) => {
                Some(Condition::parse(&rule).ok_or(format!("its `if`, {rule:?}, is no rule"))?)
            }
            None => None,
        };
        let may_leave =
            owner == Owner::User && (event == HookEvent::Notification || event.is_a_stop());
        if entry.unconfined && !may_leave {
            self.report(format!(
                "a {event} hook stays in the sandbox, as `unconfined` is only for Notification, Stop and SubagentStop in your own hooks.json"
            ));
        }
        if entry.is_async {
            self.report("Escrow waits for a hook that is marked `async`".into());
        }
        let asked = entry.timeout.filter(|seconds| *seconds > 0.0);
        let timeout = asked.map(|it| Duration::try_from_secs_f64(it).unwrap_or(LONGEST));
        Ok(Hook {
            event,
            command: match entry.args {
                Some(arguments) => as_script(entry.command, arguments),
                None => entry.command,
            },
            timeout: timeout.unwrap_or(event.usual_timeout()).min(LONGEST),
            is_unconfined: entry.unconfined && may_leave,
            only_observes: entry.is_async,
            matcher: matcher.clone(),
            condition,
        })
    }

    fn report(&mut self, problem: String) {
        let problem = ellipsize(&problem, 600).into_owned();
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }
}

/// With `args`, each word is passed as it is, but for the project's placeholder.
fn as_script(program: String, arguments: Vec<String>) -> String {
    let word = |word: String| {
        let parts = word.split("${CLAUDE_PROJECT_DIR}").map(crate::tools::quoted);
        parts.collect::<Vec<_>>().join("\"$CLAUDE_PROJECT_DIR\"")
    };
    std::iter::once(program).chain(arguments).map(word).collect::<Vec<_>>().join(" ")
}
