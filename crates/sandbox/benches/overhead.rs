//! What confinement adds to a command: `cargo bench -p escrow-sandbox`.

use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use escrow_sandbox::{Backend, Command, Config, HostEnv, ProjectView, Sandbox};
use tokio_util::sync::CancellationToken;

const RUNS: usize = 100;
const BUDGET: Duration = Duration::from_millis(10);

fn main() -> Result<(), Box<dyn Error>> {
    escrow_sandbox::run_if_launcher();
    let folder = tempfile::tempdir()?;
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(measure(folder.path()))
}

async fn median(
    mut once: impl AsyncFnMut() -> Result<bool, Box<dyn Error>>,
) -> Result<Duration, Box<dyn Error>> {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        once().await?.then_some(()).ok_or("`true` failed")?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[RUNS / 2])
}

async fn measure(folder: &Path) -> Result<(), Box<dyn Error>> {
    let (project, stage) = (folder.join("project"), folder.join("stage"));
    std::fs::create_dir_all(project.join(".git"))?;
    std::fs::create_dir(&stage)?;
    let config = Config {
        project,
        state: folder.join("state"),
        hidden: Vec::new(),
        env: HostEnv::capture(),
    };
    let sandbox = Sandbox::new(config.clone());
    let backend = sandbox.backend().await?;
    let view = match backend {
        Backend::Overlay => ProjectView::Overlay {
            lowers: Vec::new(),
            upper: stage.clone(),
            work: folder.join("work"),
        },
        _ => ProjectView::Mirror { path: stage.clone() },
    };
    let confined = async |sandbox: &Sandbox| {
        let exit = sandbox
            .run(Command::new(["true"], view.clone()), &CancellationToken::new(), |_, _| {})
            .await?;
        Ok(exit.status.success())
    };

    let bare = median(async || Ok(std::process::Command::new("true").status()?.success())).await?;
    println!("{backend}, median of {RUNS}; `true` alone takes {bare:.1?}, and the sandbox adds:");
    let report = |what: &str, time: Duration| {
        let added = time.saturating_sub(bare);
        println!("{added:>8.1?}  {what}");
        added
    };
    report(
        "to choose the back end",
        bare + median(async || Ok(Sandbox::new(config.clone()).backend().await.is_ok())).await?,
    );
    report(
        "to a first command, that choice included",
        median(async || confined(&Sandbox::new(config.clone())).await).await?,
    );
    report(
        "to a command for which no launcher was started ahead",
        median(async || {
            let process = sandbox.spawn(Command::new(["true"], view.clone())).await?;
            Ok(process.finish(&CancellationToken::new(), |_, _| {}).await?.status.success())
        })
        .await?,
    );
    let later = report("to each later command", median(async || confined(&sandbox).await).await?);
    for package in 0..500 {
        let package = stage.join(format!("node_modules/package-{package}"));
        std::fs::create_dir_all(&package)?;
        (0..100).try_for_each(|file| std::fs::write(package.join(format!("{file}.js")), ""))?;
    }
    let staged =
        report("with 50,000 files staged", median(async || confined(&sandbox).await).await?);
    if later.max(staged) > BUDGET {
        Err(format!("over the budget of {BUDGET:?}").into())
    } else {
        Ok(())
    }
}
