//! A stand-in for Vercel's REST API. A deployment is queued, then building, then done. It moves on by one
//! state each time that it is polled.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Service, StandIn, bears, json_reply};
use crate::{Reply, Request};

const TEAM: &str = "team_made_up";
/// The page size is small, so that a test needs few projects to see a second page.
const PAGE: usize = 2;

/// The state of an account with one team.
#[derive(Default)]
pub struct Vercel {
    /// Each project's name. Its id is `prj_N`, counted from 0.
    pub projects: Vec<String>,
    /// The environment variables of the production target.
    pub variables: BTreeMap<String, String>,
    /// The request body with which each deployment was created.
    pub deployments: Vec<Value>,
    /// If set, builds fail with this log.
    pub failure: Option<String>,
    uploads: BTreeMap<String, Vec<u8>>,
    looks: usize,
}

impl Vercel {
    /// Starts an account that has no project.
    pub fn start() -> StandIn<Self> {
        StandIn::serve(Self::default())
    }

    /// Returns the files of the last deployment.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let files = self.deployments.last().unwrap()["files"].as_array().unwrap().iter();
        files
            .map(|it| {
                (
                    it["file"].as_str().unwrap().into(),
                    self.uploads[it["sha"].as_str().unwrap()].clone(),
                )
            })
            .collect()
    }

    fn project(&self, number: usize) -> Value {
        json!({"id": format!("prj_{number}"), "name": self.projects[number], "accountId": TEAM, "framework": null})
    }

    fn deployment(&self) -> Value {
        let name = self.deployments.last().unwrap()["name"].as_str().unwrap();
        let state = match self.looks {
            0 => "QUEUED",
            1 => "BUILDING",
            _ if self.failure.is_some() => "ERROR",
            _ => "READY",
        };
        json!({
            "id": format!("dpl_{}", self.deployments.len()),
            "url": format!("{name}-k3j4h5-made-up.vercel.app"),
            "readyState": state,
            "alias": [format!("{name}-made-up.vercel.app"), format!("{name}.vercel.app")],
            "aliasAssigned": state == "READY",
            "errorMessage": (state == "ERROR").then_some("Command \"npm run build\" exited with 1"),
        })
    }
}

impl Service for Vercel {
    const NAME: &str = "vercel";
    const TOKEN: &str = "made-up-vercel-token-90af";

    fn answer(
        &mut self,
        request: &Request,
        path: &[&str],
        query: &BTreeMap<String, String>,
    ) -> Reply {
        let refuse = |status, code: &str, message: &str| {
            json_reply(status, json!({"error": {"code": code, "message": message}}))
        };
        if !bears(request, Self::TOKEN) {
            return json_reply(
                403,
                json!({"error": {"code": "forbidden", "message": "Not authorized", "invalidToken": true}}),
            );
        }
        let body = match (request.method.as_str(), path) {
            ("GET", ["v2", "user"]) => json!({"user": {"username": "made-up"}}),
            ("GET", ["v10", "projects"]) => {
                let first = query.get("from").map_or(0, |from| from.parse().unwrap());
                let page: Vec<_> =
                    (first..self.projects.len()).take(PAGE).map(|it| self.project(it)).collect();
                let next = Some(first + PAGE).filter(|next| *next < self.projects.len());
                json!({"pagination": {"count": page.len(), "next": next}, "projects": page})
            }
            ("POST", ["v11", "projects"]) => {
                let name = request.json()["name"].as_str().unwrap().to_owned();
                if self.projects.contains(&name) {
                    return refuse(409, "conflict", "A project with that name already exists");
                }
                self.projects.push(name);
                self.project(self.projects.len() - 1)
            }
            ("GET", ["v9", "projects", name]) => {
                let mut all = (0..self.projects.len()).map(|it| self.project(it));
                match all.find(|it| it["id"] == *name || it["name"] == *name) {
                    Some(project) => project,
                    None => return refuse(404, "not_found", "Project not found"),
                }
            }
            _ if query.get("teamId").is_none_or(|team| team != TEAM) => {
                return refuse(403, "forbidden", "Not authorized for this scope");
            }
            ("GET", ["v10", "projects", _, "env"]) => {
                json!({"envs": self.variables.keys().map(|key| json!({"key": key, "target": ["production"]})).collect::<Value>()})
            }
            ("POST", ["v10", "projects", _, "env"])
                if query.get("upsert").is_some_and(|it| it == "true") =>
            {
                for entry in request.json().as_array().unwrap() {
                    self.variables.insert(
                        entry["key"].as_str().unwrap().into(),
                        entry["value"].as_str().unwrap().into(),
                    );
                }
                json!({"created": [], "failed": []})
            }
            ("POST", ["v2", "files"]) => {
                let hash =
                    ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, &request.body);
                let hash: String = hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
                if request.header("x-vercel-digest") != Some(&hash) {
                    return refuse(400, "invalid_digest", "The digest does not match");
                }
                self.uploads.insert(hash, request.body.clone());
                json!({})
            }
            ("POST", ["v13", "deployments"]) => {
                let asked = request.json();
                let hashes = asked["files"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|file| file["sha"].as_str().unwrap());
                let missing: Vec<_> =
                    hashes.filter(|hash| !self.uploads.contains_key(*hash)).collect();
                if !missing.is_empty() {
                    return json_reply(
                        400,
                        json!({"error": {"code": "missing_files", "message": "Missing files", "missing": missing}}),
                    );
                }
                self.deployments.push(asked);
                self.looks = 0;
                self.deployment()
            }
            ("GET", ["v13", "deployments", _]) => {
                self.looks += 1;
                self.deployment()
            }
            ("GET", ["v3", "deployments", _, "events"]) => {
                let mut lines: Vec<_> = self.failure.iter().flat_map(|log| log.lines()).collect();
                if query.get("direction").is_some_and(|it| it == "backward") {
                    lines.reverse();
                }
                lines.into_iter().map(|text| json!({"type": "stderr", "text": text})).collect()
            }
            _ => return refuse(404, "not_found", "Not found"),
        };
        json_reply(200, body)
    }
}
