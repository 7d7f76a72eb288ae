//! `cargo bench -p escrow-store`: opening, one step, search and audit verification.

use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use escrow_store::*;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const PROJECT: &str = "/home/user/projects/shop";
const WORDS: [&str; 12] = [
    "the",
    "function",
    "returns",
    "an",
    "error",
    "when",
    "parsing",
    "Config::load",
    "привет",
    "fails",
    "with",
    "timeout",
];

/// About 500 bytes, different for each seed.
fn message(seed: u64) -> String {
    let mut state = seed;
    let words = (0..68).map(|_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        WORDS[(state >> 33) as usize % WORDS.len()]
    });
    words.collect::<Vec<_>>().join(" ")
}

fn record(id: ConversationId) -> AuditRecord {
    AuditRecord {
        project: Some(PROJECT.into()),
        conversation: Some(id),
        approver: Some(Approver::Rule("staged write".into())),
        detail: "edit_file src/config/load.rs".into(),
        ..AuditRecord::new("tool_call", Actor::Model("provider/model".into()))
            .hashing("arguments", "{}")
    }
}

fn measure<T>(name: &str, runs: usize, mut work: impl FnMut() -> Result<T>) -> Outcome {
    let mut times = Vec::new();
    for _ in 0..runs {
        let start = Instant::now();
        let _kept = work()?;
        times.push(start.elapsed());
    }
    times.sort();
    let [median, slowest] = [runs / 2, runs - 1].map(|at| times.get(at).unwrap_or(&Duration::ZERO));
    println!("{name:<52} median {median:>9.2?}  slowest {slowest:>9.2?}");
    Ok(())
}

fn step(store: &Store, id: ConversationId) -> Result<()> {
    let text = message(1);
    store.save(|batch| {
        batch.append(id, None, &text, Some(&text))?;
        batch.audit(record(id));
        batch.append(id, None, &text, None)
    })
}

fn conversations(store: &Store, count: usize) -> Result<Vec<ConversationId>> {
    store.save(|batch| {
        (0..count).map(|_| batch.create_conversation(Path::new(PROJECT), "title")).collect()
    })
}

fn messages() -> Outcome {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let open = || Store::open(&dir, KeyPlace::File);
    let mut folders = 0;
    measure("first open", 20, || {
        folders += 1;
        Store::open(dir.path().join(folders.to_string()), KeyPlace::File)
    })?;
    let ids = conversations(&open()?, 500)?;
    let id = ids[0];
    measure("step of 2 entries and 1 audit record, empty store", 200, {
        let store = open()?;
        move || step(&store, id)
    })?;
    for (index, id) in (0..).zip(&ids) {
        open()?.save(|batch| {
            let mut texts = (0..200).map(|number| message(index * 200 + number));
            texts.try_for_each(|text| batch.append(*id, None, &text, Some(&text)))
        })?;
    }
    open()?.reclaim_space()?;
    measure("open, 100,000 messages, empty log", 200, open)?;
    measure("open, step and close, 100,000 messages", 200, || step(&open()?, id))?;
    let store = open()?;
    measure("step, 100,000 messages", 200, || step(&store, id))?;
    for query in ["zebra", "error timeout zebra", "ЗЕБРА", "\"the function zebra\""] {
        measure(&format!("search all 100,000 for {query}"), 5, || {
            store.search(SearchQuery::new(query))
        })?;
    }
    measure("search, first 20 hits", 5, || store.search(SearchQuery::new("timeout")))?;
    measure("load 1,400 entries", 5, || store.entries::<String>(id))
}

/// Runs in a process of its own, so that the peak memory is that of verifying.
fn verify(dir: &str) -> Outcome {
    let store = Store::open(dir, KeyPlace::File)?;
    let start = Instant::now();
    let Verification { head, broken: None } = store.verify_audit()? else {
        return Err("the chain is broken".into());
    };
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("?").trim();
    println!("verify {} audit entries: {:.2?}, peak memory {peak}", head.seq, start.elapsed());
    Ok(())
}

fn audit() -> Outcome {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let store = Store::open(&dir, KeyPlace::File)?;
    for round in 1..=100 {
        let mut batch = Batch::new();
        conversations(&store, 4)?
            .iter()
            .cycle()
            .take(10_000)
            .for_each(|id| batch.audit(record(*id)));
        store.commit(&mut batch)?;
        if [10, 100].contains(&round) {
            let mut command = std::process::Command::new(std::env::current_exe()?);
            if !command.arg("--verify").arg(dir.path()).status()?.success() {
                return Err("verification failed".into());
            }
        }
    }
    println!("database: {} MB", dir.path().join("escrow.db").metadata()?.len() / 1_000_000);
    measure("read a million audit entries", 1, || {
        store.audit_entries(AuditFilter::default()).try_for_each(|entry| entry.map(drop))
    })
}

fn main() -> Outcome {
    match &std::env::args().collect::<Vec<_>>()[..] {
        [_, option, dir] if option == "--verify" => verify(dir),
        _ => messages().and_then(|()| audit()),
    }
}
