//! How to start each agent unattended, and how to call its tools.
//!
//! Each peer keeps its defaults, except that its telemetry, update checks and downloads are turned off, and that
//! it may write and run commands without asking.

use std::fs;
use std::process::Command;

use escrow_testkit::{Reply, Server, World};
use serde_json::json;

const KEY: &str = "made-up-key";
const PROMPT: &str = "Do the task.";

pub(crate) struct Agent {
    pub(crate) name: &'static str,
    pub(crate) program: &'static str,
    /// Writes the agent's settings into the world's home, and makes the command run one turn against the server.
    pub(crate) configure: fn(&mut Command, &World, &Server),
    /// Returns the call that creates a file with one line of text.
    pub(crate) write: fn(path: &str, line: &str) -> Reply,
    /// Returns the call that runs a shell command.
    pub(crate) shell: fn(command: &str) -> Reply,
}

pub(crate) const ESCROW: Agent = Agent {
    name: "Escrow",
    program: env!("CARGO_BIN_EXE_escrow"),
    configure: |command, _, server| {
        command.env("ESCROW_MODEL", "compatible/scripted").env("ESCROW_BASE_URL", server.url());
        command.args(["run", "--trust", PROMPT]);
    },
    write: |path, line| Reply::write(path, &format!("{line}\n")),
    shell: Reply::shell,
};

pub(crate) const PEERS: [Agent; 4] = [
    Agent {
        name: "Codex",
        program: "codex",
        configure: codex,
        write: |path, line| {
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch");
            Reply::freeform_call("apply_patch", &patch)
        },
        shell: |command| Reply::call("exec_command", json!({"cmd": command})),
    },
    Agent {
        name: "pi",
        program: "pi",
        configure: pi,
        write: |path, line| {
            Reply::call("write", json!({"path": path, "content": format!("{line}\n")}))
        },
        shell: |command| Reply::call("bash", json!({"command": command})),
    },
    Agent {
        name: "Gemini CLI",
        program: "gemini",
        configure: gemini,
        write: |path, line| {
            Reply::call("write_file", json!({"file_path": path, "content": format!("{line}\n")}))
        },
        shell: |command| Reply::call("run_shell_command", json!({"command": command})),
    },
    Agent {
        name: "OpenCode",
        program: "opencode",
        configure: opencode,
        write: |path, line| {
            Reply::call("write", json!({"filePath": path, "content": format!("{line}\n")}))
        },
        shell: |command| Reply::call("bash", json!({"command": command, "description": "Print"})),
    },
];

fn codex(command: &mut Command, world: &World, server: &Server) {
    let url = server.url();
    let settings = format!(
        r#"model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features.apps = false
features.plugins = false
features.daemon_updates = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}"
wire_api = "responses"
"#
    );
    write_settings(world, ".codex/config.toml", settings);
    // The default model calls its tools from JavaScript. This one calls them directly, as the other agents do.
    command.args(["exec", "--sandbox", "workspace-write", "--model", "gpt-5.5", PROMPT]);
}

fn pi(command: &mut Command, world: &World, server: &Server) {
    let provider = json!({
        "baseUrl": server.url(),
        "api": "openai-completions",
        "apiKey": KEY,
        "models": [{"id": "scripted"}],
    });
    write_settings(world, ".pi/agent/models.json", json!({"providers": {"scripted": provider}}));
    command.env("PI_OFFLINE", "1").env("PI_TELEMETRY", "0");
    command.args(["--model", "scripted/scripted", "--print", PROMPT]);
}

fn gemini(command: &mut Command, world: &World, server: &Server) {
    let settings = json!({
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "privacy": {"usageStatisticsEnabled": false},
        "telemetry": {"enabled": false},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    });
    write_settings(world, ".gemini/settings.json", settings);
    command.env("GEMINI_API_KEY", KEY);
    command.env("GOOGLE_GEMINI_BASE_URL", format!("http://{}", server.address()));
    // A named model saves the request in which Gemini CLI would choose one.
    command.args(["--yolo", "--skip-trust", "--model", "gemini-2.5-pro", "--prompt", PROMPT]);
}

fn opencode(command: &mut Command, world: &World, server: &Server) {
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": server.url(), "apiKey": KEY},
        "models": {"scripted": {}},
    });
    let settings = json!({
        "autoupdate": false,
        "share": "disabled",
        "enabled_providers": ["scripted"],
        "provider": {"scripted": provider},
    });
    write_settings(world, ".config/opencode/opencode.json", settings);
    for download in ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD"] {
        command.env(format!("OPENCODE_DISABLE_{download}"), "1");
    }
    // OpenCode installs its plug-in library with npm when it starts, and has no setting against that.
    command.env("npm_config_offline", "true");
    command.args(["run", "--model", "scripted/scripted", PROMPT]);
}

fn write_settings(world: &World, path_in_home: &str, settings: impl ToString) {
    let path = world.home().join(path_in_home);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, settings.to_string()).unwrap();
}
