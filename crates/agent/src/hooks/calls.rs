//! Hooks before and after a call, whether the model, an action tag, a script or an explorer made it.

use escrow_hooks::{Facts, HookEvent, ToolView, Verdict, views};
use escrow_policy::Effect;
use escrow_project::{ApprovedHook, FILE_BYTES, Failure, SHOWN_BYTES, file_edit, project_path};
use escrow_stage::{Kind, RelPath};
use serde_json::{Value, json};

use crate::turn::{AnyCall, Output, Turn, Understood, parse_server_call, with_reason};

const LISTED_CHANGES: usize = 20;
const CALL_EVENTS: [HookEvent; 3] =
    [HookEvent::PreToolUse, HookEvent::PostToolUse, HookEvent::PostToolUseFailure];

/// Whether a hook may run for this call. A hook needs the stage to itself, so such a call runs alone.
pub(crate) fn are_for(turn: &Turn, call: &Understood) -> bool {
    if !turn.hooks.set.has(|event| event.is_about_a_call() || event == HookEvent::SubagentStop) {
        return false;
    }
    let views = views(&call.name, &call.arguments, &TurnFacts { turn, manager: String::new() });
    let is_hooked = |view: &ToolView| {
        view.name == "Agent"
            || CALL_EVENTS.iter().any(|event| !hooks_for(turn, *event, view).is_empty())
    };
    views.iter().any(is_hooked)
}

fn hooks_for<'a>(turn: &'a Turn, event: HookEvent, view: &ToolView) -> Vec<&'a ApprovedHook> {
    turn.hooks.set.of(event, |hook| hook.is_for_call(view))
}

/// A call that its guards have let through, perhaps with other arguments. Policy has not seen it yet.
pub(crate) struct HookedCall<'a> {
    turn: &'a Turn,
    id: &'a str,
    views: Vec<ToolView>,
}

impl<'a> HookedCall<'a> {
    /// Runs the guards. They may replace `arguments` and `action`.
    pub(crate) async fn before(
        turn: &'a Turn,
        (id, name): (&'a str, &str),
        arguments: &mut Value,
        action: &mut Box<dyn AnyCall>,
    ) -> Result<Self, Failure> {
        let mut call = Self { turn, id, views: Vec::new() };
        call.check_halt()?;
        if !turn.hooks.set.has(HookEvent::is_about_a_call) {
            return Ok(call);
        }
        call.views = views_of(turn, name, arguments, &**action).await?;
        let (mut questions, mut rewriters) = (Vec::new(), Vec::new());
        // Every guard judges the input that will run, so each change starts the round again without its author.
        while let Some((hook, changed)) =
            call.ask_guards(arguments, &rewriters, &mut questions).await?
        {
            let understood =
                action.with_arguments(&changed).or_else(|| parse_server_call(turn, name, &changed));
            let unfit = |why: &str| {
                Failure(format!(
                    "Not run: a hook changed the input, and that cannot be used. {why}"
                ))
            };
            let understood = understood.ok_or_else(|| unfit("This tool takes no changes."))?;
            *action = understood.action.map_err(|why| unfit(&why.0))?;
            *arguments = understood.arguments;
            call.views = views_of(turn, name, arguments, &**action).await?;
            let shown = turn.redact(&arguments.to_string());
            turn.hooks.note(format!(
                "A hook changed this call's arguments to {}",
                escrow_text::ellipsize(&shown, 1000)
            ));
            rewriters.push(hook);
        }
        if !questions.is_empty() {
            let arguments = turn.redact(&format!("{arguments:#}"));
            let effect =
                Effect::HookQuestion { tool: name.into(), arguments, reason: questions.join("\n") };
            let refused = |why| Failure(format!("{}\n{why}", questions.join("\n")));
            turn.authority().authorize(name, vec![effect]).await.map_err(refused)?;
        }
        Ok(call)
    }

    /// Returns the first hook that changes the arguments, with its change.
    async fn ask_guards(
        &self,
        arguments: &Value,
        rewriters: &[&'a ApprovedHook],
        questions: &mut Vec<String>,
    ) -> Result<Option<(&'a ApprovedHook, Value)>, Failure> {
        for view in &self.views {
            for hook in hooks_for(self.turn, HookEvent::PreToolUse, view) {
                let has_rewritten = rewriters.iter().any(|it| std::ptr::eq(*it, hook));
                if rewriters.last().is_some_and(|last| std::ptr::eq(*last, hook))
                    && self.views.len() == 1
                {
                    continue;
                }
                let run = self.turn.run_hook(hook, &self.fields(view)).await;
                self.tell_of_changes(&run.changed);
                self.check_halt()?;
                if self.turn.open_turn.channel.is_interrupted() {
                    return Err(Failure("Not run: the turn was stopped.".into()));
                }
                if let Some(silence) = run.silence {
                    return Err(Failure(format!(
                        "Not run, because a hook must judge this call and gave no answer. {} Only the user can put that right.",
                        silence.why
                    )));
                }
                match run.answer.verdict {
                    Verdict::Block(reason) => {
                        return Err(Failure(with_reason(
                            "Not run, because a hook refused it".into(),
                            &reason,
                        )));
                    }
                    Verdict::Ask(reason) => {
                        let question =
                            with_reason("A hook wants the user to decide".into(), &reason);
                        questions.extend((!questions.contains(&question)).then_some(question));
                    }
                    Verdict::Pass => {}
                }
                let Some(input) = run.answer.input.filter(|_| !has_rewritten) else { continue };
                match view.rewrite(arguments, &input) {
                    Some(changed) if changed == *arguments => {}
                    Some(changed) => return Ok(Some((hook, changed))),
                    None => {
                        return Err(Failure(format!(
                            "Not run: a hook would change it to {}, which this tool cannot do. Do that with write_file or shell.",
                            escrow_text::ellipsize(&Value::from(input).to_string(), 1000)
                        )));
                    }
                }
            }
        }
        Ok(None)
    }

    /// Runs the hooks that follow the call. What they change joins the turn.
    pub(crate) async fn after(self, result: &mut Result<Output, Failure>) {
        let turn = self.turn;
        // An unconfined command has not run yet.
        if turn.open_turn.is_handing_off() {
            return;
        }
        let (event, text) = match &*result {
            Ok(output) if !output.failed => (HookEvent::PostToolUse, &output.text),
            Ok(Output { text, .. }) | Err(Failure(text)) => (HookEvent::PostToolUseFailure, text),
        };
        let mut changed = Vec::new();
        for view in self.views.iter().filter(|view| !view.is_only_before) {
            for hook in hooks_for(turn, event, view) {
                let (mut fields, text) = (self.fields(view), turn.redact(text));
                match event {
                    HookEvent::PostToolUse => fields["tool_response"] = response(view, text),
                    _ => fields["error"] = text.into(),
                }
                let run = turn.run_hook(hook, &fields).await;
                if let Verdict::Block(reason) = run.answer.verdict {
                    turn.hooks.object(with_reason(
                        "The call has run, and a hook objects".into(),
                        &reason,
                    ));
                }
                changed.extend(run.changed);
            }
        }
        self.tell_of_changes(&changed);
        for edit in result.iter_mut().flat_map(|output| &mut output.edits) {
            let Some(path) = changed.iter().find(|it| it.to_string() == edit.path) else {
                continue;
            };
            let now = turn.stage().peek(path, SHOWN_BYTES as u64).ok();
            if let Some(formatted) = file_edit(&turn.open_turn, path, None, now.as_deref()) {
                edit.after = formatted.after;
            }
        }
    }

    fn fields(&self, view: &ToolView) -> Value {
        json!({"tool_name": view.name, "tool_input": view.input, "tool_use_id": self.id})
    }

    fn check_halt(&self) -> Result<(), Failure> {
        self.turn.hooks.check().map_err(|_| Failure("Not run: a hook has ended the turn.".into()))
    }

    /// The model's next edit would quote text that is gone. Files that it never saw, such as logs, are no news.
    fn tell_of_changes(&self, changed: &[RelPath]) {
        let known = changed.iter().filter(|path| self.turn.open_turn.seen.knows(path));
        let names: std::collections::BTreeSet<String> = known.map(ToString::to_string).collect();
        if !names.is_empty() {
            let names = Vec::from_iter(names.into_iter().take(LISTED_CHANGES)).join(", ");
            self.turn.hooks.note(format!(
                "A hook then changed {names}, so read again before you quote from there."
            ));
        }
    }
}

fn response(view: &ToolView, text: String) -> Value {
    match (view.name.as_str(), view.input.get("file_path")) {
        ("Bash", _) => json!({"stdout": text, "stderr": "", "interrupted": false}),
        (_, Some(path)) => json!({"filePath": path, "success": true, "output": text}),
        _ => json!({"success": true, "output": text}),
    }
}

async fn views_of(
    turn: &Turn,
    name: &str,
    arguments: &Value,
    action: &dyn AnyCall,
) -> Result<Vec<ToolView>, Failure> {
    let effects = if name == "add_dependency" { action.effects(turn).await? } else { Vec::new() };
    let manager =
        |effect| if let Effect::Install { manager, .. } = effect { Some(manager) } else { None };
    let manager = effects.into_iter().find_map(manager).unwrap_or_default();
    Ok(views(name, arguments, &TurnFacts { turn, manager }))
}

struct TurnFacts<'a> {
    turn: &'a Turn,
    manager: String,
}

impl TurnFacts<'_> {
    fn find(&self, path: &str) -> Option<RelPath> {
        let is_elsewhere = matches!(path.split('/').next(), Some("~" | "$TMPDIR" | "${TMPDIR}"));
        project_path(&self.turn.open_turn, path).ok().filter(|_| !is_elsewhere).map(|it| it.found)
    }
}

impl Facts for TurnFacts<'_> {
    fn paths(&self, path: &str) -> Vec<String> {
        let project = self.turn.project();
        let mut paths =
            match (self.find(path), path.strip_prefix("~/"), project.profile().env().get("HOME")) {
                (Some(found), ..) => {
                    let real = self.turn.stage().resolve(&found).ok();
                    [found].iter().chain(&real).map(|it| project.files().absolute(it)).collect()
                }
                _ if path.starts_with('$') => return vec![path.to_owned()],
                (None, Some(rest), Some(home)) => vec![std::path::Path::new(home).join(rest)],
                (None, ..) => vec![project.root().join(path)],
            };
        if self.find(path).is_none() {
            paths.extend(paths.first().and_then(|it| it.canonicalize().ok()));
        }
        let slash = if path.ends_with('/') { "/" } else { "" };
        let spelt = |path: &std::path::PathBuf| {
            format!("{}{slash}", escrow_git::without_dots(path).display())
        };
        let mut paths: Vec<String> = paths.iter().map(spelt).collect();
        paths.dedup();
        paths
    }

    fn text(&self, path: &str) -> Option<String> {
        let bytes = self.turn.stage().peek(&self.find(path)?, FILE_BYTES).ok()?;
        Some(self.turn.redact(&escrow_text::decode(&bytes)?.lf_text()))
    }

    fn is_folder(&self, path: &str) -> bool {
        let found = self.find(path).and_then(|it| self.turn.stage().metadata(&it).ok()?);
        found.is_some_and(|it| it.kind == Kind::Folder)
    }

    fn manager(&self) -> &str {
        &self.manager
    }
}
