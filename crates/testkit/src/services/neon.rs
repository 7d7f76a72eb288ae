//! A stand-in for version 2 of Neon's API. Each branch is a database on a real Postgres.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Service, StandIn, bears, json_reply};
use crate::{Postgres, Reply, Request};

const ORGANIZATION: &str = "org-made-up-1";

/// The state of an account that has a personal key and belongs to one organization.
pub struct Neon {
    /// Each project's name. Its id is `project-N`, counted from 0.
    pub projects: Vec<String>,
    /// Each branch's project and name. Its id, and its database's name on the server, is `br_N`.
    pub branches: Vec<(String, String)>,
    postgres: Arc<Postgres>,
}

impl Neon {
    /// Starts an account that has no project.
    pub fn start(postgres: &Arc<Postgres>) -> StandIn<Self> {
        StandIn::serve(Self {
            projects: Vec::new(),
            branches: Vec::new(),
            postgres: Arc::clone(postgres),
        })
    }

    /// Returns the connection string of the first branch with this name.
    pub fn url_of(&self, branch: &str) -> String {
        let number = self.branches.iter().position(|(_, name)| name == branch).unwrap();
        self.url(&format!("br_{number}"))
    }

    fn url(&self, id: &str) -> String {
        format!("{}/{id}", self.postgres.url().rsplit_once('/').unwrap().0)
    }

    fn project(&self, number: usize) -> Value {
        json!({"id": format!("project-{number}"), "name": self.projects[number]})
    }

    fn branch(&self, number: usize) -> Value {
        let name = &self.branches[number].1;
        json!({"id": format!("br_{number}"), "name": name, "default": name == "main"})
    }

    fn add_branch(&mut self, project: &str, name: &str, parent: &str) -> Value {
        let number = self.branches.len();
        self.postgres.query(&format!("create database br_{number} template {parent}"));
        self.branches.push((project.into(), name.into()));
        self.branch(number)
    }
}

impl Service for Neon {
    const NAME: &str = "neon";
    const TOKEN: &str = "made-up-neon-key-88d0";
    const BASE: &str = "/api/v2";

    fn answer(
        &mut self,
        request: &Request,
        path: &[&str],
        query: &BTreeMap<String, String>,
    ) -> Reply {
        let refuse =
            |status, message: &str| json_reply(status, json!({"code": "", "message": message}));
        if !bears(request, Self::TOKEN) {
            return refuse(401, "supplied credentials do not pass authentication");
        }
        let number = |id: &str| id.strip_prefix("project-")?.parse::<usize>().ok();
        let running = json!([{"id": "operation-1", "status": "running"}]);
        let body = match (
            request.method.as_str(),
            path.strip_prefix(&["api", "v2"]).unwrap_or_default(),
        ) {
            ("GET", ["auth"]) => json!({"account_id": "user-1", "auth_method": "api_key_user"}),
            ("GET", ["users", "me", "organizations"]) => {
                json!({"organizations": [{"id": ORGANIZATION, "name": "Made up"}]})
            }
            ("GET", ["projects"]) if query.get("org_id").is_some_and(|it| it == ORGANIZATION) => {
                let first = query.get("cursor").map_or(0, |cursor| number(cursor).unwrap() + 1);
                let size = query.get("limit").map_or(10, |limit| limit.parse().unwrap());
                let page: Vec<_> =
                    (first..self.projects.len()).take(size).map(|it| self.project(it)).collect();
                json!({"pagination": page.last().map(|last| json!({"cursor": last["id"]})), "projects": page})
            }
            ("POST", ["projects"]) if request.json()["project"]["org_id"] == ORGANIZATION => {
                self.projects.push(request.json()["project"]["name"].as_str().unwrap().into());
                let project = self.project(self.projects.len() - 1);
                self.add_branch(project["id"].as_str().unwrap(), "main", "template0");
                json!({"project": project, "operations": running})
            }
            (_, ["projects"]) => return refuse(400, "org_id is required"),
            (_, ["projects", id, ..]) if number(id).is_none_or(|it| it >= self.projects.len()) => {
                return refuse(404, "project not found");
            }
            ("GET", ["projects", id]) => json!({"project": self.project(number(id).unwrap())}),
            ("GET", ["projects", _, "operations", id]) => {
                json!({"operation": {"id": id, "status": "finished"}})
            }
            ("GET", ["projects", id, "branches"]) => {
                let own = (0..self.branches.len()).filter(|it| self.branches[*it].0 == *id);
                json!({"branches": own.map(|it| self.branch(it)).collect::<Value>()})
            }
            ("POST", ["projects", id, "branches"])
                if request.json()["endpoints"][0]["type"] == "read_write" =>
            {
                let asked = &request.json()["branch"];
                let branch = self.add_branch(
                    id,
                    asked["name"].as_str().unwrap(),
                    asked["parent_id"].as_str().unwrap(),
                );
                json!({"branch": branch, "operations": running})
            }
            ("GET", ["projects", _, "branches", _, "databases"]) => {
                json!({"databases": [{"name": "neondb", "owner_name": "neondb_owner"}]})
            }
            ("GET", ["projects", _, "connection_uri"])
                if query["database_name"] == "neondb" && query["role_name"] == "neondb_owner" =>
            {
                let route = if query["pooled"] == "true" { "?application_name=pooled" } else { "" };
                json!({"uri": self.url(&query["branch_id"]) + route})
            }
            _ => return refuse(404, "not found"),
        };
        json_reply(if request.method == "POST" { 201 } else { 200 }, body)
    }
}
