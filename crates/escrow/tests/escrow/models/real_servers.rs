//! A real Ollama and a real `llama-server`, at their default settings, with a model that follows a script.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use escrow_model::LocalServer;
use escrow_testkit::{Run, World, wait_until};

use super::command;
use super::gguf::scripted_model;
use crate::world;

const CALL: &str = "<tool_call>\n{\"name\": \"write_file\", \"arguments\": {\"path\": \"a.txt\", \"content\": \"a\"}}\n</tool_call>";
const JINJA: &str = r#"{% if tools %}<|im_start|>tools
{% for tool in tools %}{{ tool | tojson }}
{% endfor %}<|im_end|>
{% endif %}{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"#;
const GO_TEMPLATE: &str = r#"{{ range .Tools }}{{ . }}
{{ end }}{{ $last := "" }}{{ range .Messages }}{{ $last = .Role }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>{{ end }}<|im_end|>
{{ end }}{{ if eq $last "tool" }}<|finish|>{{ else }}<|act|>{{ end }}"#;

struct Running {
    child: Child,
    host: String,
}

impl Drop for Running {
    fn drop(&mut self) {
        // Ollama ends the process that holds the model only if it is asked nicely.
        drop(Command::new("kill").arg(self.child.id().to_string()).status());
        drop(self.child.wait());
    }
}

fn start(configure: impl FnOnce(u16) -> Command) -> Running {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let child = configure(port).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    Running {
        child: child.expect("run `scripts/setup models`, and these tests through scripts/test"),
        host: format!("127.0.0.1:{port}"),
    }
}

/// Ollama with two models, `large` and `small`, whose windows are 131,072 and 16,384 tokens.
fn ollama(world: &World) -> Running {
    let program = |host: &str| {
        let mut command = world.program("ollama");
        command.env("OLLAMA_HOST", host).env("OLLAMA_NO_CLOUD", "1").current_dir(world.home());
        command
    };
    let server = start(|port| {
        let mut command = program(&format!("127.0.0.1:{port}"));
        command.arg("serve");
        command
    });
    wait_until("Ollama", || program(&server.host).arg("list").output().unwrap().status.success());
    for (name, window) in [("large", 131_072), ("small", 16_384)] {
        let model =
            scripted_model(window, JINJA, &[("<|act|>", CALL), ("<|finish|>", "I wrote it.")]);
        std::fs::write(world.home().join("model.gguf"), model).unwrap();
        std::fs::write(
            world.home().join("Modelfile"),
            format!("FROM ./model.gguf\nTEMPLATE \"\"\"{GO_TEMPLATE}\"\"\""),
        )
        .unwrap();
        Run::of(program(&server.host).args(["create", name]).output().unwrap()).exits(0);
    }
    server
}

fn llama_server(world: &World, window: u32) -> Running {
    let file = world.home().join("model.gguf");
    std::fs::write(&file, scripted_model(window, JINJA, &[("assistant\n", CALL)])).unwrap();
    let server = start(|port| {
        let mut command = world.program("llama-server");
        command.args(["--host", "127.0.0.1", "--port", &port.to_string(), "--model"]).arg(file);
        command
    });
    let listing =
        LocalServer { provider: "llamacpp".into(), base_url: format!("http://{}/v1", server.host) };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    wait_until("llama-server", || !runtime.block_on(listing.models()).is_empty());
    server
}

/// One turn, whose prompt has this many tokens.
fn turn(world: &World, server: &Running, model: &str, tokens: usize, options: &[&str]) -> Run {
    let mut command = command(world, model);
    command.args(["--base-url", &format!("http://{}/v1", server.host)]).args(options);
    Run::of(command.arg("x".repeat(tokens)).output().unwrap())
}

fn input_tokens(run: &Run) -> u64 {
    run.end()["usage"]["input_tokens"].as_u64().unwrap()
}

#[test]
#[ignore = "needs ollama on the PATH; `scripts/setup models` installs it"]
fn ollama_gets_a_long_prompt_whole_or_the_turn_says_why_not() {
    let world = world(&[]);
    let server = ollama(&world);
    turn(&world, &server, "ollama/small", 20_000, &[])
        .ends("failed", Some("provider_error"))
        .says("too long for this model");
    turn(&world, &server, "ollama/absent", 1, &[])
        .ends("failed", Some("provider_error"))
        .says("ollama pull");
    // Through `/v1`, Ollama cuts the prompt to 4,096 tokens and answers as if it had not.
    world.configure("[providers.ollama]\nprotocol = 'chat'");
    let words = "a ".repeat(3000);
    let mut cut = command(&world, "ollama/large");
    Run::of(cut.env("OLLAMA_HOST", &server.host).arg(words.repeat(4)).output().unwrap())
        .ends("failed", Some("length"))
        .says("cut the prompt");
    assert!(!world.has("a.txt"));

    world.configure("");
    let short =
        turn(&world, &server, "ollama/large", 1, &[]).ends("applied", None).says("I wrote it.");
    for model in ["ollama/large", "compatible/large"] {
        std::fs::remove_file(world.path("a.txt")).unwrap();
        let long = turn(&world, &server, model, 6001, &[]).ends("applied", None);
        assert!(input_tokens(&long) >= input_tokens(&short) + 2 * 6000);
    }
    assert_eq!(world.read("a.txt"), "a");
}

#[test]
#[ignore = "needs llama-server on the PATH; `scripts/setup models` installs it"]
fn llama_server_gives_its_window_takes_a_calls_result_and_refuses_what_cannot_fit() {
    let world = world(&[]);
    let server = llama_server(&world, 16_384);
    let url = format!("http://{}/v1", server.host);
    for model in ["llamacpp/m", "compatible/m"] {
        let report = world
            .escrow(&["doctor", "--json", "--model", model, "--base-url", &url])
            .lines()
            .remove(0);
        assert_eq!(report["window"], 16_384);
    }
    turn(&world, &server, "llamacpp/m", 20_000, &[])
        .ends("failed", Some("provider_error"))
        .says("too long for this model");
    // This model never stops calling.
    let run = turn(&world, &server, "llamacpp/m", 6000, &["--max-steps", "2"])
        .ends("held", Some("budget"));
    assert!(run.results().len() == 2 && input_tokens(&run) > 2 * 6000);
}
