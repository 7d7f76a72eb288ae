//! A stand-in for Supabase's Management API, and for the `/pg` route of a self-hosted gateway.
//! SQL runs on a real Postgres.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Service, StandIn, bears, json_reply};
use crate::{Postgres, Reply, Request};

/// The state of an account with one project, called `shop`.
#[derive(Default)]
pub struct Supabase {
    /// Each deployed function's metadata and files.
    pub functions: BTreeMap<String, (Value, BTreeMap<String, String>)>,
    /// What the functions have printed, oldest first.
    pub logs: Vec<String>,
    postgres: Option<Arc<Postgres>>,
}

impl Supabase {
    /// The project's reference.
    pub const PROJECT: &str = "abcdefghijklmnopqrst";
    /// The public key that an app uses in the browser.
    pub const PUBLIC_KEY: &str = "sb_publishable_made_up_0123456789";
    /// The key that a self-hosted gateway takes.
    pub const SERVICE_KEY: &str = "made-up-service-key-2b9e";

    /// Starts the service with `postgres` as the project's database.
    pub fn start(postgres: &Arc<Postgres>) -> StandIn<Self> {
        StandIn::serve(Self { postgres: Some(Arc::clone(postgres)), ..Self::default() })
    }

    /// Starts the service with no database, for a test that sends no SQL.
    pub fn without_database() -> StandIn<Self> {
        StandIn::serve(Self::default())
    }

    fn query(&self, request: &Request) -> Result<Value, String> {
        self.postgres.as_ref().unwrap().last_rows(request.json()["query"].as_str().unwrap())
    }

    fn deploy(&mut self, request: &Request, slug: &str) -> Reply {
        let boundary =
            request.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=");
        let (mut metadata, mut files) = (Value::Null, BTreeMap::new());
        for part in request.text.split(&format!("--{}", boundary.unwrap())) {
            let Some((head, content)) = part.split_once("\r\n\r\n") else { continue };
            let content = content.strip_suffix("\r\n").unwrap();
            match head.split_once("name=\"file\"; filename=\"") {
                Some((_, name)) => drop(
                    files.insert(name.split('"').next().unwrap().to_owned(), content.to_owned()),
                ),
                None => metadata = serde_json::from_str(content).unwrap(),
            }
        }
        if !files.contains_key(metadata["entrypoint_path"].as_str().unwrap()) {
            return json_reply(400, json!({"message": "Entrypoint path does not exist"}));
        }
        self.functions.insert(slug.into(), (metadata, files));
        json_reply(
            201,
            json!({"id": "function-1", "slug": slug, "name": slug, "status": "ACTIVE", "version": 1}),
        )
    }
}

impl Service for Supabase {
    const NAME: &str = "supabase";
    const TOKEN: &str = "made-up-supabase-token-4e7a";

    fn answer(
        &mut self,
        request: &Request,
        path: &[&str],
        query: &BTreeMap<String, String>,
    ) -> Reply {
        if path == ["pg", "query"] && request.header("apikey") == Some(Self::SERVICE_KEY) {
            return match self.query(request) {
                Ok(rows) => json_reply(200, rows),
                Err(error) => json_reply(400, json!({"error": error, "formattedError": error})),
            };
        }
        if !bears(request, Self::TOKEN) {
            return json_reply(401, json!({"message": "Unauthorized"}));
        }
        match (request.method.as_str(), path) {
            ("GET", ["v1", "projects"]) => json_reply(
                200,
                json!([{"id": Self::PROJECT, "ref": Self::PROJECT, "name": "shop"}]),
            ),
            ("GET", ["v1", "projects", Self::PROJECT, "api-keys"]) => json_reply(
                200,
                json!([
                    {"name": "service_role", "type": "legacy", "api_key": Self::SERVICE_KEY},
                    {"name": "default", "type": "secret", "api_key": "sb_secret_made_up"},
                    {"name": "default", "type": "publishable", "api_key": Self::PUBLIC_KEY},
                ]),
            ),
            ("POST", ["v1", "projects", Self::PROJECT, "database", "query"]) => match self
                .query(request)
            {
                Ok(rows) => json_reply(201, rows),
                Err(error) => {
                    json_reply(400, json!({"message": format!("Failed to run sql query: {error}")}))
                }
            },
            ("POST", ["v1", "projects", Self::PROJECT, "functions", "deploy"]) => {
                self.deploy(request, &query["slug"])
            }
            ("GET", ["v1", "projects", Self::PROJECT, "analytics", "endpoints", "logs"]) => {
                let is_asked = query["sql"].contains("from logs where source = 'function_logs'")
                    && query["iso_timestamp_start"] < query["iso_timestamp_end"];
                let row =
                    |text| json!({"timestamp": 1_772_366_400_000_000_u64, "event_message": text});
                let rows = self.logs.iter().rev().filter(|_| is_asked).map(row);
                json_reply(200, json!({"result": rows.collect::<Value>(), "error": null}))
            }
            _ => json_reply(404, json!({"message": "Not Found"})),
        }
    }
}
