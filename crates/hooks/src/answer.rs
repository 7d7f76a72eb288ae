//! What a hook's exit code and output mean.

use serde_json::{Map, Value};

use crate::event::HookEvent;

/// What a hook has decided. There is no way to allow: policy alone does that.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Verdict {
    /// It has nothing against going on.
    #[default]
    Pass,
    /// A person must agree to the call, for this reason.
    Ask(String),
    /// It refuses or objects, for this reason.
    Block(String),
}

/// All that one run of a hook has said. The texts are the hook's own, neither redacted nor bounded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    /// Its decision.
    pub verdict: Verdict,
    /// The whole turn must end, for this reason.
    pub halt: Option<String>,
    /// Text for the model.
    pub context: Option<String>,
    /// Text for the user.
    pub message: Option<String>,
    /// Fields to change in the call's input.
    pub input: Option<Map<String, Value>>,
    /// What was wrong with the answer, as the rest of a sentence about the hook.
    pub problem: Option<String>,
}

impl Answer {
    /// Reads the answer of a hook that exited with `code`.
    pub fn read(event: HookEvent, code: i32, stdout: &str, stderr: &str) -> Self {
        let stdout = stdout.trim_start_matches('\u{feff}').trim();
        let json = stdout.starts_with('{').then(|| serde_json::from_str::<Value>(stdout));
        let mut answer = match &json {
            Some(Ok(json)) => Self::from_json(event, json),
            _ => Self::default(),
        };
        let takes_text = matches!(event, HookEvent::SessionStart | HookEvent::UserPromptSubmit);
        match (code, json) {
            (2, _) if stderr.trim().is_empty() && matches!(answer.verdict, Verdict::Block(_)) => {}
            (2, _) => answer.verdict = Verdict::Block(stderr.trim().to_owned()),
            (0, Some(Ok(_))) => {}
            (0, _) if takes_text => answer.context = some_text(stdout),
            (0, Some(Err(why))) => {
                answer.problem = Some(format!("printed JSON that cannot be read ({why})"));
            }
            (0, None) => {}
            (_, _) if answer.verdict != Verdict::Pass => {}
            (code, _) => answer.problem = Some(format!("failed with exit code {code}")),
        }
        answer
    }

    fn from_json(event: HookEvent, json: &Value) -> Self {
        let own = &json["hookSpecificOutput"];
        let text = |value: &Value| some_text(value.as_str()?);
        let reason = || {
            let reason = text(&own["permissionDecisionReason"]).or_else(|| text(&json["reason"]));
            reason.unwrap_or_default()
        };
        let is_before = event == HookEvent::PreToolUse;
        let permission = own["permissionDecision"].as_str().filter(|_| is_before);
        let verdict = match (permission, json["decision"].as_str()) {
            (Some("deny" | "block"), _) | (_, Some("block" | "deny")) => Verdict::Block(reason()),
            (None | Some("allow"), _) => Verdict::Pass,
            // A word that is not known must not pass for a yes.
            (Some(_), _) => Verdict::Ask(reason()),
        };
        let replaces = ["updatedToolOutput", "updatedMCPToolOutput"];
        let replaces = replaces.into_iter().find(|field| !own[*field].is_null());
        Self {
            verdict,
            halt: (json["continue"] == false)
                .then(|| text(&json["stopReason"]).unwrap_or_default()),
            context: text(&own["additionalContext"]).or_else(|| text(&json["additionalContext"])),
            message: text(&json["systemMessage"]),
            input: own["updatedInput"].as_object().filter(|_| is_before).cloned(),
            problem: replaces.map(|field| format!("gave {field}, which Escrow does not apply")),
        }
    }
}

fn some_text(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
