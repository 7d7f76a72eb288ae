//! A package registry for npm, pip and cargo, and OSV's batch query, on loopback.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use escrow_store::{ContentHash, Timestamp};
use escrow_testkit::{Reply, Request, Run, Server, World};
use serde_json::{Value, json};

/// The name that the stand-in for OSV knows as malware, in every ecosystem.
pub(crate) const MALWARE: &str = "flagged";

/// The name of a release whose only advisory is an ordinary one, about embedded malicious code.
pub(crate) const HIJACKED: &str = "hijacked";

/// Every release: its name, version, dependency and whether it came out just now.
const RELEASES: &[(&str, &str, Option<&str>, bool)] = &[
    ("leaf", "1.0.0", None, false),
    ("tidy", "1.0.0", Some("leaf"), false),
    ("carrier", "1.0.0", Some(MALWARE), false),
    (MALWARE, "1.0.0", None, false),
    (HIJACKED, "1.0.0", None, false),
    ("busy", "1.0.0", None, false),
    ("busy", "1.1.0", None, true),
    ("newborn", "1.0.0", None, true),
];

/// Notes that it ran, and whether it could reach the registry.
const INSTALL_SCRIPT: &str =
    "curl -sf -m 20 -o /dev/null REGISTRY/leaf && echo online > ran || echo offline > ran";

/// A user whose package managers and Escrow are pointed at the stand-ins.
pub(crate) struct User {
    pub(crate) world: World,
    pub(crate) registry: Server,
    pub(crate) osv: Server,
    pub(crate) back_end: &'static str,
}

impl User {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let world = crate::world(files);
        let (folder, built) =
            (world.root().join("archives"), Arc::new(Mutex::new(BTreeMap::new())));
        let registry = Server::answering(move |_, request| {
            let base = format!("http://{}", request.header("host").unwrap());
            Registry { folder: &folder, base, built: &built }.answer(&request.path)
        });
        let base = format!("http://{}", registry.address());
        for (path, text) in [
            (".npmrc", format!("registry={base}/\nupdate-notifier=false\n")),
            (".yarnrc", format!("registry \"{base}/\"\n")),
            (".config/pip/pip.conf", format!("[global]\nindex-url = {base}/simple\n")),
            (".config/uv/uv.toml", format!("index-url = \"{base}/simple\"\n")),
            (
                ".cargo/config.toml",
                format!(
                    "[source.crates-io]\nreplace-with = \"own\"\n[source.own]\nregistry = \"sparse+{base}/index/\"\n"
                ),
            ),
        ] {
            let path = world.home().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let osv = Server::answering(|_, request| match request.path.strip_prefix("/v1/vulns/") {
            Some(id) => advisory(id),
            None => query_batch(request),
        });
        world.configure(format!("[packages]\nosv_url = \"http://{}\"\n", osv.address()));
        Self { world, registry, osv, back_end: "" }
    }

    pub(crate) fn equip<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let home = PathBuf::from(std::env::var_os("HOME").unwrap());
        for (name, usual) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
            command.env(name, std::env::var_os(name).unwrap_or(home.join(usual).into()));
        }
        command.env("ESCROW_SANDBOX", self.back_end)
    }

    pub(crate) fn turn(&self, script: impl IntoIterator<Item = Reply>, options: &[&str]) -> Run {
        let model = Server::start(script.into_iter().chain([Reply::done()]));
        let output = self
            .equip(&mut self.world.turn(&model))
            .arg("--json")
            .args(options)
            .arg("Go.")
            .output();
        Run { requests: model.requests(), ..Run::of(output.unwrap()) }
    }

    /// Runs a script in the project with no sandbox.
    #[track_caller]
    pub(crate) fn runs(&self, script: &str) -> Run {
        Run::of(self.equip(&mut self.world.program("sh")).args(["-ec", script]).output().unwrap())
            .exits(0)
    }

    /// Every `ecosystem name version` that OSV was asked about.
    pub(crate) fn screened(&self) -> Vec<String> {
        let queries = self
            .osv
            .requests()
            .into_iter()
            .filter(|request| request.path == "/v1/querybatch")
            .flat_map(|request| request.json()["queries"].as_array().unwrap().clone());
        let words = |query: Value| {
            format!(
                "{} {} {}",
                query["package"]["ecosystem"], query["package"]["name"], query["version"]
            )
            .replace('"', "")
        };
        let mut asked: Vec<String> = queries.map(words).collect();
        // Every new virtual environment comes with these two.
        asked.retain(|it| !it.starts_with("PyPI pip ") && !it.starts_with("PyPI setuptools "));
        asked.sort();
        asked.dedup();
        asked
    }

    /// Whether an install script has run with the network.
    pub(crate) fn heard_from_install_script(&self) -> bool {
        self.registry
            .requests()
            .iter()
            .any(|it| it.header("user-agent").is_some_and(|it| it.starts_with("curl")))
    }

    pub(crate) fn downloaded(&self, name: &str) -> bool {
        self.registry.requests().iter().any(|request| request.path.contains(&format!("/{name}-1.")))
    }
}

/// As OSV documents it: results in the queries' order, `{}` for nothing found, and a token for a further page.
fn query_batch(request: &Request) -> Reply {
    let body = request.json();
    let queries = body["queries"].as_array().unwrap();
    if request.path != "/v1/querybatch" || queries.len() > 1000 {
        return Reply::http(400, "application/json", r#"{"code":3,"message":"Too many queries."}"#);
    }
    let advisory = |id: &str| json!([{"id": id, "modified": "2025-01-01T00:00:00Z"}]);
    let results = queries.iter().map(|query| {
        match (query["package"]["name"].as_str().unwrap(), query.get("page_token")) {
            (MALWARE, None) => {
                json!({"vulns": advisory("GHSA-0000-0000-0000"), "next_page_token": "more"})
            }
            (MALWARE, Some(_)) => json!({"vulns": advisory("MAL-2025-1")}),
            (HIJACKED, _) => json!({"vulns": advisory("GHSA-0000-0000-0506")}),
            ("leaf", _) => json!({"vulns": advisory("GHSA-0000-0000-0001")}),
            _ => json!({}),
        }
    });
    json_reply(json!({"results": results.collect::<Vec<_>>()}), "application/json")
}

/// An advisory's id ends in the number of its weakness.
fn advisory(id: &str) -> Reply {
    let weakness = format!("CWE-{}", id.rsplit('-').next().unwrap().trim_start_matches('0'));
    json_reply(json!({"id": id, "database_specific": {"cwe_ids": [weakness]}}), "application/json")
}

fn json_reply(value: Value, kind: &str) -> Reply {
    Reply::http(200, kind, value.to_string())
}

struct Registry<'a> {
    folder: &'a Path,
    base: String,
    built: &'a Mutex<BTreeMap<String, Vec<u8>>>,
}

impl Registry<'_> {
    fn answer(&self, path: &str) -> Reply {
        let (base, last) = (&self.base, path.trim_end_matches('/').rsplit('/').next().unwrap());
        let is_asked = |name: &str, version: &str| {
            last == name || last.starts_with(&format!("{name}-{version}"))
        };
        let releases: Vec<_> =
            RELEASES.iter().filter(|(name, version, ..)| is_asked(name, version)).collect();
        let date = |is_new: bool| {
            if is_new {
                format!("{}Z", &Timestamp::now().to_string()[..19])
            } else {
                "2020-01-01T00:00:00Z".into()
            }
        };
        let Some(&&(name, version, needs, _)) = releases.last() else {
            return match path {
                "/index/config.json" => json_reply(
                    json!({"dl": format!("{base}/files/{{crate}}-{{version}}.crate")}),
                    "application/json",
                ),
                _ => Reply::http(404, "application/json", "{}"),
            };
        };
        if last != name {
            return Reply::http(
                200,
                "application/octet-stream",
                self.archive(last, name, version, needs),
            );
        }
        if path.starts_with("/simple/") {
            let files = releases.iter().map(|&&(_, version, needs, is_new)| {
                let file = format!("{name}-{version}-py3-none-any.whl");
                let hash = ContentHash::of(self.archive(&file, name, version, needs)).to_string();
                json!({"filename": file, "url": format!("{base}/files/{file}"), "hashes": {"sha256": hash}, "upload-time": date(is_new)})
            });
            let page = json!({"meta": {"api-version": "1.0"}, "name": name, "files": files.collect::<Vec<_>>()});
            return json_reply(page, "application/vnd.pypi.simple.v1+json");
        }
        if path.starts_with("/index/") {
            let lines = releases.iter().map(|&&(_, version, needs, is_new)| {
                let hash = ContentHash::of(self.archive(&format!("{name}-{version}.crate"), name, version, needs)).to_string();
                let needs = Vec::from_iter(needs.map(|name| json!({"name": name, "req": "^1", "features": [], "optional": false, "default_features": true, "kind": "normal"})));
                json!({"name": name, "vers": version, "deps": needs, "cksum": hash, "features": {"more": []}, "yanked": false, "pubtime": date(is_new)}).to_string()
            });
            return Reply::http(200, "text/plain", lines.collect::<Vec<_>>().join("\n"));
        }
        let mut document = json!({"name": name, "dist-tags": {"latest": version}});
        for &&(_, version, needs, is_new) in &releases {
            document["versions"][version] = self.npm_manifest(name, version, needs);
            let file = format!("{name}-{version}.tgz");
            self.archive(&file, name, version, needs);
            let sum =
                Run::of(Command::new("sha1sum").arg(self.folder.join(&file)).output().unwrap())
                    .stdout;
            document["versions"][version]["dist"] =
                json!({"tarball": format!("{base}/{name}/-/{file}"), "shasum": sum[..40]});
            document["time"][version] = date(is_new).into();
        }
        json_reply(document, "application/json")
    }

    fn npm_manifest(&self, name: &str, version: &str, needs: Option<&str>) -> Value {
        let mut manifest = json!({"name": name, "version": version, "dependencies": BTreeMap::from_iter(needs.map(|name| (name, "^1")))});
        if name == "leaf" {
            manifest["scripts"] =
                json!({"postinstall": INSTALL_SCRIPT.replace("REGISTRY", &self.base)});
        }
        manifest
    }

    /// Packs a release once, so that its hash stays the same.
    fn archive(&self, file: &str, name: &str, version: &str, needs: Option<&str>) -> Vec<u8> {
        let line =
            |template: &str| needs.map(|name| template.replace("NAME", name)).unwrap_or_default();
        let pack = || {
            let (top, tar) = (format!("{name}-{version}"), r#"tar czf ../"$0" *"#);
            let (script, files) = match file.rsplit('.').next().unwrap() {
                "tgz" => (
                    tar,
                    vec![
                        (
                            "package/package.json".into(),
                            self.npm_manifest(name, version, needs).to_string(),
                        ),
                        ("package/index.js".into(), line("require('NAME')")),
                    ],
                ),
                "crate" => (
                    tar,
                    vec![
                        (
                            format!("{top}/Cargo.toml"),
                            format!(
                                "[package]\nname = {name:?}\nversion = {version:?}\n[features]\nmore = []\n[dependencies]\n{}",
                                line("NAME = \"1\"")
                            ),
                        ),
                        (format!("{top}/src/lib.rs"), String::new()),
                    ],
                ),
                _ => (
                    r#"python3 -m zipfile -c ../"$0" *"#,
                    vec![
                        (format!("{name}.py"), line("import NAME")),
                        (
                            format!("{top}.dist-info/METADATA"),
                            format!(
                                "Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{}",
                                line("Requires-Dist: NAME\n")
                            ),
                        ),
                        (
                            format!("{top}.dist-info/WHEEL"),
                            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into(),
                        ),
                        (format!("{top}.dist-info/RECORD"), String::new()),
                    ],
                ),
            };
            let source = self.folder.join(format!("{file}.source"));
            for (path, text) in files {
                fs::create_dir_all(source.join(&path).parent().unwrap()).unwrap();
                fs::write(source.join(path), text).unwrap();
            }
            assert!(
                Command::new("sh")
                    .args(["-c", script, file])
                    .current_dir(source)
                    .status()
                    .unwrap()
                    .success()
            );
            fs::read(self.folder.join(file)).unwrap()
        };
        self.built.lock().unwrap().entry(file.to_owned()).or_insert_with(pack).clone()
    }
}
