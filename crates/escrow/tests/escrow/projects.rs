//! Real projects install, build and test on both back ends, with no grant but `packages`.
//!
//! These use the package registries, so they run only on request:
//! `cargo test -p escrow --test escrow -- --ignored projects::`

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use escrow_testkit::{Postgres, Reply, Run, Server, World};
use serde_json::json;

use crate::world;

/// A user with this machine's toolchains and an empty home.
struct User {
    world: World,
    back_end: &'static str,
}

fn on_each_back_end(files: &[(&str, &str)], case: impl Fn(User)) {
    for back_end in ["overlay", "mirror"] {
        eprintln!("on the {back_end}");
        case(User { world: world(files), back_end });
    }
}

impl User {
    fn equip<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let wanted = ["CERT", "CA_BUNDLE", "PROXY", "REGISTRY", "INDEX", "RUSTUP_"];
        command.envs(
            std::env::vars()
                .filter(|(name, _)| wanted.iter().any(|part| name.to_uppercase().contains(part))),
        );
        let home = PathBuf::from(std::env::var_os("HOME").unwrap());
        for (name, usual) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
            command.env(name, std::env::var_os(name).unwrap_or(home.join(usual).into()));
        }
        let path = format!(
            "{}/.local/bin:{}",
            self.world.home().display(),
            std::env::var("PATH").unwrap()
        );
        // The usual place for Escrow's data, so that a mirror lies inside the home.
        let data = self.world.home().join(".local/share/escrow");
        command.env("PATH", path).env("ESCROW_HOME", data).env("ESCROW_SANDBOX", self.back_end)
    }

    /// Runs a script in the project with no sandbox.
    #[track_caller]
    fn runs(&self, script: &str) -> Run {
        Run::of(self.equip(&mut self.world.program("bash")).args(["-ec", script]).output().unwrap())
            .exits(0)
    }

    fn turn(&self, options: &[&str], script: impl IntoIterator<Item = Reply>) -> Run {
        let server = Server::start(script.into_iter().chain([Reply::done()]));
        Run::of(
            self.equip(&mut self.world.turn(&server))
                .arg("--json")
                .args(options)
                .arg("Go.")
                .output()
                .unwrap(),
        )
    }

    /// A turn of commands, each of which must succeed and print its text, with no hint from the sandbox.
    #[track_caller]
    fn works(&self, options: &[&str], commands: &[(&str, &str)]) -> Run {
        let run = self.turn(options, commands.iter().map(|(command, _)| Reply::shell(command)));
        for (index, (command, expected)) in commands.iter().enumerate() {
            let output = run.output(index);
            assert!(
                output.contains(expected) && !output.contains("sandbox"),
                "{command}: {output}"
            );
        }
        run.exits(0)
    }
}

const PACKAGES: &[&str] = &["--allow", "packages"];
/// Builds are set aside in a project that the user does not trust, so only what goes on from it needs this.
const TRUSTED: &[&str] = &["--allow", "packages", "--trust"];

#[test]
#[ignore = "uses the package registries"]
fn a_vite_and_react_app() {
    let package = r#"{"name": "app", "private": true, "type": "module",
        "scripts": {"build": "vite build", "test": "vitest run"},
        "dependencies": {"react": "^19", "react-dom": "^19"},
        "devDependencies": {"@vitejs/plugin-react": "^6", "vite": "^8", "vitest": "^4"}}"#;
    let test = "import { renderToString } from 'react-dom/server'\nimport { expect, test } from 'vitest'\nimport App from './App'
        test('greets', () => expect(renderToString(<App />)).toContain('Hello'))";
    let files = [
        ("package.json", package),
        (".gitignore", "node_modules\ndist\n"),
        (
            "vite.config.js",
            "import react from '@vitejs/plugin-react'\nexport default { plugins: [react()] }",
        ),
        (
            "index.html",
            r#"<div id="root"></div><script type="module" src="/src/main.jsx"></script>"#,
        ),
        (
            "src/main.jsx",
            "import { createRoot } from 'react-dom/client'\nimport App from './App'\ncreateRoot(root).render(<App />)",
        ),
        ("src/App.jsx", "export default function App() { return <h1>Hello</h1> }"),
        ("src/App.test.jsx", test),
    ];
    on_each_back_end(&files, |user| {
        user.world.commit("Start");
        let (build, test) = (("npm run build", "built in"), ("npm test", "1 passed"));
        user.works(PACKAGES, &[("npm install", "added"), build, test]);
        user.works(&["--trust"], &[("npm ci --offline", "added"), build, test]);
        user.runs("npm test").says("1 passed");

        let port = free_port();
        let fetch = |text| {
            Reply::shell(&format!(
                "for try in $(seq 300); do curl -s localhost:{port}/src/App.jsx | grep {text} && exit; sleep 0.2; done; false"
            ))
        };
        let serve = Reply::call(
            "shell",
            json!({"command": format!("npx vite --strictPort --port {port}"), "background": true}),
        );
        let run = user.turn(
            &[],
            [serve, fetch("Hello"), Reply::edit("src/App.jsx", "Hello", "Howdy"), fetch("Howdy")],
        );
        assert!(run.output(1).contains("Hello") && run.output(3).contains("Howdy"));
    });
}

#[test]
#[ignore = "uses the package registries"]
fn a_pnpm_workspace() {
    let files = [
        (
            "package.json",
            r#"{"name": "root", "private": true, "devDependencies": {"esbuild": "^0.25"}}"#,
        ),
        ("pnpm-workspace.yaml", "packages: ['packages/*']\nonlyBuiltDependencies: [esbuild]\n"),
        (".gitignore", "node_modules\ndist\n"),
        (
            "packages/lib/package.json",
            r#"{"name": "lib", "version": "1.0.0", "main": "index.js", "dependencies": {"ms": "^2"}}"#,
        ),
        ("packages/lib/index.js", "exports.minute = require('ms')('1m')"),
        (
            "packages/app/package.json",
            r#"{"name": "app", "dependencies": {"lib": "workspace:*"},
            "scripts": {"build": "esbuild main.js --bundle --outdir=dist", "test": "node dist/main.js"}}"#,
        ),
        ("packages/app/main.js", "console.log(`a minute is ${require('lib').minute}`)"),
    ];
    on_each_back_end(&files, |user| {
        user.runs("npm install --global --prefix ~/.local pnpm@10; echo store-dir=$HOME/own-store > ~/.npmrc");
        user.world.commit("Start");
        let (build, test) =
            (("pnpm -r build", "dist/main.js"), ("pnpm -r test", "a minute is 60000"));
        user.works(PACKAGES, &[("pnpm install", "esbuild"), build, test]);
        user.works(TRUSTED, &[("pnpm install", "Done"), build, test]);
        user.runs("pnpm -r build; pnpm -r test").says(test.1);
        // What the user installed, from their own store, is taken up in the sandbox and the other way round.
        user.runs("pnpm --filter lib add is-number");
        user.works(
            TRUSTED,
            &[("pnpm --filter lib add is-odd", "Done"), ("pnpm install", "Done"), build, test],
        );
        user.runs("pnpm --filter lib add is-even; pnpm -r test").says(test.1);
    });
}

#[test]
#[ignore = "uses the package registries"]
fn a_yarn_project() {
    let package = r#"{"name": "app", "private": true, "dependencies": {"ms": "^2"},
        "scripts": {"test": "node -p \"require('ms')('1m')\""}}"#;
    on_each_back_end(&[("package.json", package), (".gitignore", "node_modules\n")], |user| {
        user.runs("npm install --global --prefix ~/.local yarn@1; echo fund=false > ~/.npmrc");
        user.runs("echo \"registry \\\"$(npm config get registry)\\\"\" > ~/.yarnrc");
        user.works(PACKAGES, &[("yarn install", "Saved lockfile"), ("yarn test", "60000")]);
    });
}

#[test]
#[ignore = "uses the package registries"]
fn a_cargo_workspace_in_a_git_worktree() {
    let package = |name, dependency| {
        format!("[package]\nname = '{name}'\nedition = '2021'\n[dependencies]\n{dependency}\n")
    };
    let (digits, app) =
        (package("digits", "itoa = '1'"), package("app", "digits = { path = '../digits' }"));
    let build_script = r#"fn main() {
        let log = std::process::Command::new("git").args(["log", "--format=%s"]).output().unwrap();
        println!("cargo:rerun-if-changed=build.rs\ncargo:rustc-env=SUBJECT={}", String::from_utf8_lossy(&log.stdout));
    }"#;
    let files = [
        ("Cargo.toml", "[workspace]\nresolver = '2'\nmembers = ['digits', 'app']\n"),
        (".gitignore", "target\n"),
        ("digits/Cargo.toml", &digits),
        (
            "digits/src/lib.rs",
            "/// ```\n/// assert_eq!(digits::of(7), \"7\");\n/// ```\npub fn of(n: u8) -> String { itoa::Buffer::new().format(n).into() }",
        ),
        ("app/Cargo.toml", &app),
        ("app/build.rs", build_script),
        ("app/src/main.rs", r#"fn main() { println!("{} {}", env!("SUBJECT"), digits::of(42)) }"#),
    ];
    on_each_back_end(&files, |user| {
        user.world.commit("Start");
        user.runs("cd ..; mv project main; git -C main worktree add -q -b side ../project");
        let run = ("cargo run", "Start 42");
        user.works(
            PACKAGES,
            &[
                ("cargo build", "Downloaded itoa"),
                ("cargo test", "1 passed"),
                run,
                ("git status", "On branch side"),
            ],
        );
        user.works(&["--trust"], &[run]);
        let again = user.works(&[], &[run]).output(0);
        assert!(!again.contains("Compiling"), "{again}");
        user.runs("cargo run").says(run.1);
    });
}

#[test]
#[ignore = "uses the package registries"]
fn pytest_in_a_virtual_environment_against_postgres() {
    let database = Postgres::start();
    let test = format!(
        "import psycopg\nfrom shop import total\n\ndef test_total():\n    assert total([1, 2]) == 3\n
def test_database():\n    with psycopg.connect('{}') as database:
        assert database.execute('select 1 + 2').fetchone() == (total([3]),)\n",
        database.url()
    );
    let files = [
        (
            "pyproject.toml",
            "[project]\nname = 'shop'\nversion = '1'\ndependencies = ['pytest', 'psycopg[binary]']\n",
        ),
        (".gitignore", ".venv\n*.egg-info\n__pycache__\n"),
        ("src/shop/__init__.py", "total = sum\n"),
        ("tests/test_shop.py", &test),
    ];
    on_each_back_end(&files, |user| {
        user.world.commit("Start");
        let install =
            ("python3 -m venv .venv && .venv/bin/pip install -e .", "Successfully installed");
        let grant = format!("net:127.0.0.1:{}", database.port);
        user.works(PACKAGES, &[install, (". .venv/bin/activate; pytest -k total", "1 passed")]);
        user.works(TRUSTED, &[install]);
        user.runs(".venv/bin/pytest").says("2 passed");

        let refused = user.turn(&[], [Reply::shell(".venv/bin/pytest")]).error(0);
        assert!(
            refused.contains("1 failed, 1 passed") && refused.contains(&format!("`{grant}`")),
            "{refused}"
        );
        user.works(&["--allow", &grant], &[(".venv/bin/pytest", "2 passed")]);
        // The editable install leads to the staged sources, not to the project's.
        let broken = user.turn(
            &[],
            [
                Reply::write("src/shop/__init__.py", "total = max\n"),
                Reply::shell(".venv/bin/pytest -k total"),
            ],
        );
        assert!(broken.error(1).contains("assert 2 == 3"));
    });
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
