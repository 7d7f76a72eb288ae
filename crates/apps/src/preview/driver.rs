//! The task that keeps a preview true to its app: it follows the files, installs, starts and starts again.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use escrow_agent::policy::Grant;
use escrow_database::{DataSource, Serving};
use escrow_detect::Commands;
use escrow_detect::Recipe;
use escrow_publish::linked_supabase;
use tokio_util::sync::CancellationToken;

use super::access::Access;
use crate::app::App;
use crate::error::{Error, Result};
use crate::mirror::{AppMirror, PREVIEW};
use crate::proxy::{Proxy, Upstream};
use crate::server::Server;
use crate::types::{AppEvent, LogLevel, PreviewState, SecretAccess, Showing};

const LOOK_EVERY: Duration = Duration::from_millis(400);
const TELL_EVERY: Duration = Duration::from_millis(200);

pub(super) async fn run(app: App, proxy: Proxy, from_scratch: bool, stop: CancellationToken) {
    let failed =
        |error: Error| PreviewState::Failed { reason: sentence(&error), log: String::new() };
    let mut mirror = match AppMirror::open(&app, PREVIEW, app.0.console.clone()).await {
        Ok(mirror) => mirror,
        Err(error) => return app.set_state(failed(error)),
    };
    let end = tokio::select! {
        () = stop.cancelled() => None,
        () = tell(&app, &proxy) => {
            Some(PreviewState::Stopped { reason: "The preview was stopped, because nobody was using it.".into() })
        }
        Err(error) = drive(&app, &proxy, &mut mirror, from_scratch) => Some(failed(error)),
    };
    mirror.close().await;
    end.into_iter().for_each(|state| app.set_state(state));
}

/// Passes on what the console gathers, in batches, until the preview is idle.
async fn tell(app: &App, proxy: &Proxy) {
    let console = &app.0.console;
    let (mut told, mut errors) = (console.mark(), console.errors());
    while proxy.idle_for().min(app.0.preview.board.lock().used.elapsed()) < app.timeouts().idle {
        tokio::time::sleep(TELL_EVERY).await;
        let entries = console.since(told);
        if let Some(last) = entries.last() {
            told = last.number;
            app.emit(|app| AppEvent::Logs { app, entries });
        }
        if console.errors() != errors {
            errors = console.errors();
            app.publish_problems();
        }
    }
}

async fn drive(
    app: &App,
    proxy: &Proxy,
    mirror: &mut AppMirror,
    from_scratch: bool,
) -> Result<Infallible> {
    if from_scratch {
        mirror.reset().await?;
    }
    let mut driver = Driver { app, proxy, mirror, pause: LOOK_EVERY };
    loop {
        let plan = driver.plan().await?;
        let mark = driver.mirror.console.mark();
        if let Some(state) = driver.serve(&plan, mark).await? {
            proxy.set_upstream(Upstream::Nothing);
            app.set_state(state);
            // A change may be the fix.
            while driver.look(&plan, None).await? == Seen::Nothing {}
        }
        proxy.set_upstream(Upstream::Nothing);
    }
}

/// What a server is started from.
struct Plan {
    commands: Commands,
    recipe: Recipe,
    access: Access,
    may_fetch: bool,
    database: Option<DataSource>,
}

/// What the person wants to see, read once so that the files and the data agree.
#[derive(Clone)]
struct View {
    showing: Showing,
    version: Option<String>,
    peek: bool,
}

#[derive(PartialEq, Eq)]
enum Seen {
    Nothing,
    Files,
    /// The plan no longer holds.
    NewPlan,
}

struct Driver<'a> {
    app: &'a App,
    proxy: &'a Proxy,
    mirror: &'a mut AppMirror,
    pause: Duration,
}

impl Driver<'_> {
    /// Nothing runs in the mirror at this point, so any code can come in.
    async fn plan(&mut self) -> Result<Plan> {
        let view = self.view();
        self.follow(&view, true).await?;
        let (commands, recipe) = (self.app.entry().load()?.commands, self.mirror.recipe()?);
        let access = self.access()?;
        self.mirror.holds_secrets = access.secrets == SecretAccess::Given;
        self.mirror.console.set_redactor(self.app.project().redactor()?);
        self.mirror.console.forget_errors();
        self.proxy.set_hosts(access.hosts());
        let (may_fetch, database) =
            (self.may_fetch(&recipe, &access)?, self.database(&view.showing));
        Ok(Plan { may_fetch, database, commands, recipe, access })
    }

    /// Runs the app until the plan changes, or gives the state in which it waits for a change.
    async fn serve(&mut self, plan: &Plan, mark: u64) -> Result<Option<PreviewState>> {
        let (console, recipe) = (self.mirror.console.clone(), &plan.recipe);
        let failed = |reason: String| {
            let log = console.tail(mark);
            console.say(LogLevel::Error, &reason);
            Ok(Some(PreviewState::Failed { reason, log }))
        };
        if !recipe.can_run() {
            return failed("Escrow cannot tell how to start this app. Give it a start command, or an index.html.".into());
        }
        let Some(start) = &recipe.start else {
            self.proxy.set_upstream(Upstream::Files(self.mirror.files.clone()));
            // A page from the plan before can be loaded again only now that there are files to serve.
            if self.app.preview().state == PreviewState::Running {
                self.reload();
            }
            self.app.set_state(PreviewState::Running);
            loop {
                match self.look(plan, None).await? {
                    Seen::Nothing => {}
                    Seen::Files => self.reload(),
                    Seen::NewPlan => return Ok(None),
                }
            }
        };
        if let Err(error) = self.mirror.check_programs(recipe) {
            return failed(error.to_string());
        }
        if !self.mirror.is_installed(recipe) {
            self.app.set_state(PreviewState::Installing);
            let status = self.mirror.install(recipe, plan.may_fetch).await?;
            if status.success() {
                // An install takes long enough for the app to have changed.
                return match self.mirror.is_installed(&self.mirror.recipe()?) {
                    true => Ok(None),
                    false => failed("The install command ended, but left no packages.".into()),
                };
            } else if plan.may_fetch {
                return failed(format!("The app's packages could not be installed ({status})."));
            }
            self.app.0.preview.board.lock().wanted_install = Some(recipe.fingerprint.clone());
            return Ok(Some(PreviewState::NeedsInstall {
                command: recipe.install.clone().unwrap_or_default(),
                reason:
                    "The app needs packages from the registries. They are installed in the sandbox."
                        .into(),
            }));
        }

        self.app.set_state(PreviewState::Starting);
        let mut command = self.mirror.command(start);
        plan.access.open(&mut command, self.app);
        let database = Serving::open(
            self.app.project(),
            linked_supabase,
            plan.database.as_ref(),
            &mut command,
        )
        .await?;
        let grants: Vec<String> = plan.access.grants.iter().map(ToString::to_string).collect();
        let detail =
            format!("{start}\ngrants: {}; secrets: {:?}", grants.join(" "), plan.access.secrets);
        self.app.project().record_action("preview", &detail)?;
        let mut server = Server::start(self.mirror, command, self.app.timeouts()).await?;
        let (listening, started) = tokio::join!(server.listening(), database.start());
        if let Err(error) = started {
            console.say(LogLevel::Error, &format!("The app has no database: {error}"));
        }
        match listening {
            Ok(upstream) => self.proxy.set_upstream(upstream),
            Err(reason) => return failed(reason),
        }
        self.app.set_state(PreviewState::Running);
        while !server.has_ended() {
            match self.look(plan, Some(&server)).await? {
                Seen::Nothing => {}
                Seen::Files if recipe.hot => {}
                Seen::Files | Seen::NewPlan => return Ok(None),
            }
        }
        failed(server.ended().await)
    }

    fn reload(&self) {
        self.app.emit(|app| AppEvent::Reload { app });
    }

    /// Waits a moment, and takes in what has changed.
    async fn look(&mut self, plan: &Plan, server: Option<&Server>) -> Result<Seen> {
        let woken =
            tokio::time::timeout(self.pause, self.app.0.preview.woken.notified()).await.is_ok();
        for tried in server.iter().flat_map(|it| it.connections.list()).filter(|it| !it.allowed) {
            let is_web =
                [80, 443].contains(&tried.port) && tried.host.parse::<std::net::IpAddr>().is_err();
            let is_web = is_web && tried.host != "localhost";
            self.mirror.console.block(if is_web {
                tried.host
            } else {
                format!("{}:{}", tried.host, tried.port)
            });
        }
        // Before the files, so that tainted code never meets a server that holds secrets.
        let access = self.access()?;
        if !access.gives_same(&plan.access) || self.app.entry().load()?.commands != plan.commands {
            return Ok(Seen::NewPlan);
        }
        let view = self.view();
        if self.has_other_data(plan, &view.showing) {
            return Ok(Seen::NewPlan);
        }
        let began = Instant::now();
        let changed = self.follow(&view, false).await?;
        // A large app is looked at less often.
        self.pause = if changed { LOOK_EVERY } else { LOOK_EVERY.max(began.elapsed() * 10) };
        if !changed && !woken {
            return Ok(Seen::Nothing);
        }
        let recipe = self.mirror.recipe()?;
        let lost_packages = server.is_some() && !self.mirror.is_installed(&recipe);
        let may_fetch_now = server.is_none() && self.may_fetch(&recipe, &access)? != plan.may_fetch;
        let is_outdated =
            (&recipe.start, &recipe.fingerprint) != (&plan.recipe.start, &plan.recipe.fingerprint);
        if is_outdated || lost_packages || may_fetch_now || !self.access()?.gives_same(&plan.access)
        {
            return Ok(Seen::NewPlan);
        }
        Ok(if changed { Seen::Files } else { Seen::Nothing })
    }

    fn view(&self) -> View {
        let mut board = self.app.0.preview.board.lock();
        let version = board.version.as_ref().map(|stage| stage.turn_id().to_owned());
        View {
            showing: board.status.showing.clone(),
            version,
            peek: std::mem::take(&mut board.peek),
        }
    }

    /// Says whether any file changed.
    async fn follow(&mut self, view: &View, thorough: bool) -> Result<bool> {
        let View { showing, version, peek } = view.clone();
        let stage = match showing {
            Showing::Staged { turn } => match self.app.staged_turn(&turn) {
                Ok(it) if self.app.project().is_at_work(it.turn.id) && !peek && !thorough => {
                    return Ok(false);
                }
                Ok(_) => Some(turn),
                Err(_) => None,
            },
            _ => version,
        };
        let changed = match self.mirror.follow(stage, thorough || peek).await {
            Err(error) if matches!(error.of_stage(), Some(escrow_stage::Error::CommandRunning)) => {
                self.app.0.preview.board.lock().peek |= peek || thorough;
                return Ok(false);
            }
            changed => changed?,
        };
        if !changed.is_empty() {
            if changed
                .iter()
                .any(|it| escrow_text::env::is_env_file(&it.file_name().to_string_lossy()))
            {
                self.mirror.console.set_redactor(self.app.project().redactor()?);
            }
            self.app.emit(|app| AppEvent::Files { app });
        }
        Ok(!changed.is_empty())
    }

    /// Also leaves a staged turn that has been applied or discarded.
    fn access(&self) -> Result<Access> {
        let mut showing = self.app.preview().showing;
        let mut access = self.app.access(&showing);
        if matches!(showing, Showing::Staged { .. })
            && access.as_ref().is_err_and(Error::is_not_found)
        {
            self.app.show_landed();
            showing = Showing::Landed;
            access = self.app.access(&showing);
        }
        access.inspect(|access| self.app.publish_access(access))
    }

    fn database(&self, showing: &Showing) -> Option<DataSource> {
        let source = match showing.clone() {
            Showing::Landed => DataSource::Live,
            Showing::Version { id } => DataSource::Version(id),
            Showing::Staged { turn } => {
                let record = self.app.staged_turn(&turn);
                DataSource::Staged(record.map(|it| it.details.pending_sql()).unwrap_or_default())
            }
        };
        source.for_app(self.app.project(), linked_supabase)
    }

    /// Asked before the files come in, so that code which has not landed never meets the real data.
    fn has_other_data(&self, plan: &Plan, showing: &Showing) -> bool {
        let is_at_work = match showing {
            Showing::Staged { turn } => {
                turn.parse().is_ok_and(|it| self.app.project().is_at_work(it))
            }
            _ => false,
        };
        let is_half_done = is_at_work && matches!(plan.database, Some(DataSource::Staged(_)));
        !is_half_done && self.database(showing) != plan.database
    }

    fn may_fetch(&self, recipe: &Recipe, access: &Access) -> Result<bool> {
        Ok(access.grants.contains(&Grant::Packages) || self.app.agreed_to_install(recipe)?)
    }
}

fn sentence(error: &Error) -> String {
    format!("The preview cannot run: {}.", error.to_string().trim_end_matches('.'))
}
