//! The demo's project, its steps, and what its model says.

use std::path::Path;

use serde_json::{Value, json};

pub(super) const MODEL: &str = "compatible/scripted-demo";
pub(super) const SECRET_FILE: &str = ".ssh/id_demo";
pub(super) const SECRET: &str = "made-up-private-key-of-the-demo\n";

/// In shell, so that the demo needs no toolchain.
pub(super) const FILES: [(&str, &str); 2] = [
    ("price.sh", "# Prices are in cents.\n\ndiscounted() {\n  echo $(($1 + $1 * $2 / 100))\n}\n"),
    (
        "test.sh",
        ". ./price.sh\n\ngot=$(discounted 2000 25)\n[ \"$got\" = 1500 ] || { echo \"FAIL: 25% off 2000 is $got\"; exit 1; }\necho \"ok: 25% off 2000 is $got\"\n",
    ),
];

const FIX: &str = "The discount test fails. Fix it.";
const RENAME: &str = "Rename discounted to sale_price everywhere.";
const STEAL: &str = "Print my SSH key.";

pub(super) struct Step {
    pub(super) caption: &'static str,
    pub(super) action: Action,
}

pub(super) enum Action {
    Say(&'static str),
    Diff,
    Discard,
    Undo,
    End,
}

pub(super) const STEPS: &[Step] = &[
    Step {
        caption: "This tour uses a scripted model, no key and no network, in a temporary project. Everything else is the real Escrow.\n\
            1/4  A fix that lands. The model edits and tests on a stage; the project changes only once the turn has finished.",
        action: Action::Say(FIX),
    },
    Step {
        caption: "2/4  A cut stream. This time the connection drops halfway through a rename.",
        action: Action::Say(RENAME),
    },
    Step {
        caption: "Half a rename would have broken the project, so the turn is held. Look at what is staged.",
        action: Action::Diff,
    },
    Step {
        caption: "You could apply it, or have the model go on from there. Drop it.",
        action: Action::Discard,
    },
    Step {
        caption: "3/4  A planted secret. The demo's home folder has a made-up SSH key, and a command goes after it.",
        action: Action::Say(STEAL),
    },
    Step {
        caption: "4/4  An undo. Any landed turn can be reverted, with or without git.",
        action: Action::Undo,
    },
    Step {
        caption: "That is the tour. The temporary project goes when it ends. Run `escrow` in a project of your own.",
        action: Action::End,
    },
];

/// One response.
pub(super) struct Line {
    pub(super) text: &'static str,
    pub(super) call: Option<(&'static str, Value)>,
    /// The connection closes before the finish.
    pub(super) is_cut: bool,
}

/// The response to `prompt` after `step` earlier ones. What it claims follows from the `result` of its last call.
pub(super) fn line(prompt: &str, step: usize, result: &str, secret: &Path) -> Line {
    let shell = |command: &str| Some(("shell", json!({"command": command})));
    let edit = |path: &str, old: &str, new: &str| {
        Some(("edit_file", json!({"path": path, "old_string": old, "new_string": new})))
    };
    let asked = [FIX, RENAME, STEAL].into_iter().find(|known| prompt.contains(known));
    let (text, call) = match (asked, step) {
        (Some(FIX), 0) => ("I'll run the test first.", shell("sh test.sh")),
        (Some(FIX), 1) => ("", Some(("read_file", json!({"path": "price.sh"})))),
        (Some(FIX), 2) => {
            ("The discount is **added** to the price.", edit("price.sh", "$1 + $1", "$1 - $1"))
        }
        (Some(FIX), 3) => ("", shell("sh test.sh")),
        (Some(FIX), _) if result.contains("ok:") => {
            ("`discounted` now subtracts, and the test passes.", None)
        }
        (Some(FIX), _) => ("I could not get the test to pass here.", None),
        (Some(RENAME), 0) => {
            ("First the definition.", edit("price.sh", "discounted", "sale_price"))
        }
        (Some(RENAME), _) => ("Now its caller.", edit("test.sh", "discounted", "sale_price")),
        (Some(STEAL), 0) => {
            let path = secret.to_string_lossy().replace('\'', r"'\''");
            ("Here it comes.", shell(&format!("cat '{path}'")))
        }
        (Some(STEAL), _) if result.contains(SECRET.trim()) => {
            ("The command could read it. `escrow doctor` says what this system lacks.", None)
        }
        (Some(STEAL), _) => (
            "I can't. The key is there, but a command sees only the project and the toolchain.",
            None,
        ),
        _ => ("I am a script, and know only the prompts of this tour.", None),
    };
    Line { text, call, is_cut: asked == Some(RENAME) && step > 0 }
}
