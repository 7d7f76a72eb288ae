//! Runs a command confined in the current folder, and keeps its changes under STATE:
//!
//! `cargo run -p escrow-sandbox --example confine -- STATE [packages | HOST[:PORT]]… -- CMD…`

use std::io::Write;
use std::path::PathBuf;

use escrow_sandbox::{Backend, Command, Config, HostEnv, ProjectView, Sandbox, Stdin};
use tokio_util::sync::CancellationToken;

type Outcome = Result<i32, Box<dyn std::error::Error>>;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    escrow_sandbox::run_if_launcher();
    let code =
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(confine())?;
    std::process::exit(code)
}

async fn confine() -> Outcome {
    let mut arguments = std::env::args().skip(1);
    let state = PathBuf::from(arguments.next().ok_or("name a folder for the sandbox's state")?);
    let grants: Vec<String> = arguments.by_ref().take_while(|argument| argument != "--").collect();
    let project = std::env::current_dir()?;
    let sandbox = Sandbox::new(Config {
        project,
        state: state.clone(),
        hidden: Vec::new(),
        env: HostEnv::capture(),
    });
    let view = match sandbox.backend().await? {
        Backend::Overlay => ProjectView::Overlay {
            lowers: Vec::new(),
            upper: state.join("upper"),
            work: state.join("work"),
        },
        // Copy the project there first.
        _ => ProjectView::Mirror { path: state.join("mirror") },
    };
    let mut command = Command::new(arguments, view);
    command.stdin = Stdin::Inherit;
    for grant in grants {
        match grant.as_str() {
            "packages" => command.network.packages = true,
            host => command.network.hosts.push(host.parse()?),
        }
    }
    let exit = sandbox
        .run(command, &CancellationToken::new(), |_, bytes| {
            drop(std::io::stdout().write_all(bytes))
        })
        .await?;
    exit.hints.iter().for_each(|hint| eprintln!("hint: {hint}"));
    Ok(exit.status.shell_code())
}
