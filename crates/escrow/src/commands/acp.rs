//! `escrow acp`: serve an editor. Standard output carries the protocol and nothing else.

use std::io::{self, BufRead, Read};

use clap::Args;
use escrow_acp::{First, LOGIN_FLAG, Setup};
use tokio::signal::unix::{SignalKind, signal};

use super::auth::Auth;
use crate::args::{Global, TurnArgs};
use crate::context::{Context, block_on};
use crate::failure::{Exit, Failure, OK};
use crate::output;

#[derive(Args)]
pub(crate) struct Acp {
    /// Ask for a provider's key in this terminal, store it and exit; editors run this to sign in
    #[arg(long = LOGIN_FLAG)]
    login: bool,
    #[command(flatten)]
    turn: TurnArgs,
}

impl Acp {
    pub(super) fn run(self, global: Global) -> Exit {
        if self.login {
            return login(&Context::open(global)?);
        }
        let run_options = self.turn.run_options();
        let open = move || match Context::open(global.clone()) {
            Ok(context) => {
                context.engine.profile().set_run_options(run_options.clone());
                Ok(context.engine)
            }
            Err(Failure::Usage(why) | Failure::Failed(why)) => Err(why),
            Err(Failure::ClosedPipe) => Err("a pipe was closed".into()),
        };
        let options = self.turn.options();
        let TurnArgs { continues, session, attach, .. } = self.turn;
        let first = First { continues, session, attach };
        block_on(async {
            let mut interrupt = signal(SignalKind::interrupt())?;
            let mut terminate = signal(SignalKind::terminate())?;
            let mut hangup = signal(SignalKind::hangup())?;
            let stop = async {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                    _ = hangup.recv() => {}
                }
            };
            escrow_acp::serve(Setup { open: Box::new(open), options, first }, stop).await?;
            Ok(OK)
        })
    }
}

fn login(context: &Context) -> Exit {
    let mut providers = context.engine.providers()?;
    providers.retain(|provider| provider.needs_key);
    for (index, provider) in providers.iter().enumerate() {
        output::note(&format!("{:>2}. {}", index + 1, provider.name));
    }
    output::note("Type the number or the name of your provider, then press Enter.");
    let mut answer = String::new();
    io::stdin().lock().take(1024).read_line(&mut answer)?;
    let answer = answer.trim();
    let chosen = providers
        .into_iter()
        .zip(1..)
        .find(|(provider, number)| provider.name == answer || answer.parse() == Ok(*number));
    let unknown = || Failure::Usage("that is not one of the providers; nothing was stored".into());
    Auth::Set { provider: chosen.ok_or_else(unknown)?.0.name }.run(context)
}
