//! The HTTP client for screening. Each host that it contacts needs a permit.

use std::collections::HashMap;

use escrow_packages::{Findings, Gained, Http, HttpError, HttpRequest, HttpResponse};
use escrow_policy::{Authority, Effect, Refusal};
use escrow_sandbox::Outbound;
use escrow_store::{Actor, AuditRecord};
use futures_util::future::BoxFuture;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE};
use reqwest::{Client, Url};

use crate::http::{HttpBody, host_of, http_client, unreachable};
use crate::project::OpenProject;
use crate::summary::some_of;

const TOOL: &str = "screening";
const NPMRC_BYTES: u64 = 1 << 20;

/// Looks `gained` up, and returns the findings with the audit entry that describes them.
pub(super) async fn look_up(
    project: &OpenProject,
    authority: &Authority,
    gained: &Gained,
) -> (Findings, AuditRecord) {
    let env = project.profile().env();
    let client =
        ScreeningClient { authority, outbound: Outbound::read(env), clients: Default::default() };
    let npmrc = project.read(".npmrc", NPMRC_BYTES).unwrap_or_default();
    let npmrc = escrow_text::decode(&npmrc).map(|it| it.text().to_owned()).unwrap_or_default();
    let findings =
        escrow_packages::screen(&project.config().packages, gained, env, &npmrc, &client).await;
    let detail = format!(
        "{} releases: {} malware, {} too new, {} unscreened\n{}",
        gained.packages.len(),
        findings.malware.len(),
        findings.young.len(),
        findings.unscreened.len(),
        some_of(findings.malware.iter().chain(&findings.young).chain(&findings.causes))
    );
    let listed: Vec<String> = gained.packages.iter().map(ToString::to_string).collect();
    let record = AuditRecord::new(TOOL, Actor::Escrow).hashing("packages", listed.join("\n"));
    (findings, AuditRecord { detail, ..record })
}

struct ScreeningClient<'a> {
    authority: &'a Authority,
    outbound: Outbound,
    /// One client for each host, or the reason why that host cannot be used.
    clients: tokio::sync::Mutex<HashMap<String, Result<Client, String>>>,
}

impl ScreeningClient<'_> {
    async fn client_for(&self, url: &Url) -> Result<Client, String> {
        let host = host_of(url).ok_or("the address has no host")?;
        let mut clients = self.clients.lock().await;
        if let Some(known) = clients.get(&host.to_string()) {
            return known.clone();
        }
        let purpose = "Look up the releases that are being installed.".into();
        let effect = Effect::Request { host: host.clone(), purpose };
        let client = match self.authority.authorize(TOOL, vec![effect]).await {
            Ok(_) => {
                http_client(url, &self.outbound).and_then(|it| Ok(it.build()?)).map_err(|it| it.0)
            }
            Err(Refusal::Denied(why)) => Err(why),
            Err(_) => Err(format!("a request to {host} was not allowed")),
        };
        clients.entry(host.to_string()).or_insert(client).clone()
    }
}

impl Http for ScreeningClient<'_> {
    fn send(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, HttpError>> {
        Box::pin(async move {
            let url = Url::parse(&request.url).map_err(|_| {
                HttpError::Unreachable("the configured address is not a URL".into())
            })?;
            let client = self.client_for(&url).await.map_err(HttpError::Unreachable)?;
            let builder = match request.json {
                Some(json) => {
                    client.post(url.clone()).header(CONTENT_TYPE, "application/json").body(json)
                }
                None => client.get(url.clone()),
            };
            let sent =
                builder.header(ACCEPT, request.accept).header(ACCEPT_ENCODING, "gzip").send().await;
            let response = sent.map_err(|error| {
                let kind =
                    if error.is_connect() { HttpError::Unreachable } else { HttpError::Failed };
                kind(unreachable(&url, error).0)
            })?;
            if !response.status().is_success() {
                return Err(HttpError::Status(response.status().to_string()));
            }
            let body = HttpBody::of(response, request.max_bytes).await;
            Ok(Box::new(body.map_err(|why| HttpError::Failed(why.0))?.into_reader())
                as HttpResponse)
        })
    }
}
