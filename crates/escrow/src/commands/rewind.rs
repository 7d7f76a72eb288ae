//! `escrow sessions rewind`.

use clap::Args;
use escrow_agent::{NewerRows, RewindPlan, RewindScope, RewindTo, Rewound};
use escrow_text::{count, ellipsize, visible_line};

use crate::context::{Context, block_on, quiet_channel};
use crate::failure::{Exit, OK};
use crate::output::Style;
use crate::summary;

#[derive(Args)]
#[command(group = clap::ArgGroup::new("where").required(true))]
pub(crate) struct Rewind {
    id: String,
    /// Take back every turn after this one; `start` takes back all of them
    #[arg(long, value_name = "TURN", group = "where")]
    to: Option<String>,
    /// Bring back what the last rewind took
    #[arg(long, group = "where", conflicts_with_all = ["files_only", "conversation_only", "dry_run"])]
    redo: bool,
    /// Take back the files and git, and keep the conversation
    #[arg(long)]
    files_only: bool,
    /// Take back the conversation, and keep the files
    #[arg(long, conflicts_with = "files_only")]
    conversation_only: bool,
    /// Say what lies after that turn and what cannot be taken back, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Put the app's local database back too, even if it has newer rows
    #[arg(long)]
    restore_database: bool,
    /// Leave the app's local database as it is
    #[arg(long, conflicts_with = "restore_database")]
    keep_database: bool,
}

impl Rewind {
    pub(super) fn run(self, context: &Context) -> Exit {
        let project = context.project()?;
        let id = context.engine.resume(&project, Some(&self.id))?.id();
        let (rewinding, channel) = (project.rewinding(id), quiet_channel());
        let rows = match (self.restore_database, self.keep_database) {
            (true, _) => NewerRows::SetAside,
            (_, true) => NewerRows::Keep,
            _ => NewerRows::Ask,
        };
        let scope = match (self.files_only, self.conversation_only) {
            (true, _) => RewindScope::Files,
            (_, true) => RewindScope::Conversation,
            _ => RewindScope::Both,
        };
        let to = match self.to.as_deref() {
            Some("start") => RewindTo::Start,
            Some(turn) => RewindTo::After(project.store().find_turn(turn)?.id),
            None => {
                let done = block_on(async { Ok(rewinding.redo(rows, &channel).await?) })?;
                context.report(&done, || described("Redid the rewind", &done).join("\n"));
                return Ok(OK);
            }
        };
        let plan = rewinding.plan(to)?;
        if self.dry_run {
            context.answer(&plan, || planned(&plan))?;
            return Ok(OK);
        }
        plan.cautions().iter().for_each(|line| Style::Yellow.note(&visible_line(line)));
        let done = block_on(async { Ok(rewinding.rewind(to, scope, rows, &channel).await?) })?;
        context.report(&done, || {
            if done.is_nothing {
                return "There is nothing to take back after that point.".into();
            }
            let mut lines = described("Rewound", &done);
            lines.extend(done.held.iter().map(|turn| format!("Turn {turn} is still held.")));
            lines.extend(done.prompt.iter().map(|prompt| {
                format!("The next prompt was: {}", visible_line(&ellipsize(prompt, 2000)))
            }));
            let redo = context.command(&format!("sessions rewind {id} --redo"));
            lines.push(format!("To bring it back: {redo}"));
            lines.join("\n")
        });
        Ok(OK)
    }
}

fn described(verb: &str, done: &Rewound) -> Vec<String> {
    let headline = format!("{verb}: {} changed.", count(done.changes.len(), "file"));
    [vec![headline], summary::changes(&done.changes, None), summary::git(&done.git)].concat()
}

fn planned(plan: &RewindPlan) -> String {
    let headline = format!("After that point: {}.", plan.extent());
    let paths = plan.paths.iter().map(|path| format!("  {path}"));
    let lines = [headline].into_iter().chain(paths).chain(plan.cautions());
    lines.map(|line| visible_line(&line).into_owned()).collect::<Vec<_>>().join("\n")
}
