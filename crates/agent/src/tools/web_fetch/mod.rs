//! `web_fetch`: a page as Markdown, from a host that policy allows at every redirect.

mod markdown;
mod page;

use std::sync::Arc;

use escrow_events::ToolKind;
use escrow_policy::{Effect, Permit, TaintSource};
use escrow_project::{Failure, OpenTurn, host_of};
use escrow_sandbox::{HostRule, Outbound};
use escrow_store::{Actor, AuditRecord};
use parking_lot::Mutex;
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use self::page::Fetched;
use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};

const MAX_URL_BYTES: usize = 8192;
const MAX_REDIRECTS: usize = 10;
const KEPT_PAGES: usize = 4;
const ERROR_PAGE_BYTES: usize = 2000;

#[derive(Deserialize)]
pub(super) struct WebFetch {
    url: String,
    offset: Option<usize>,
}

/// The long pages that the model is reading, by URL, the latest first.
#[derive(Default)]
struct KeptPages(Mutex<Vec<(String, Arc<str>)>>);

/// A URL that can be fetched, and the host that policy is asked about.
struct Target {
    url: Url,
    host: HostRule,
}

impl Target {
    fn new(text: &str, base: Option<&Url>) -> Result<Self, Failure> {
        let bad = |why: &str| {
            Failure(format!("{:?} cannot be fetched: {why}.", escrow_text::ellipsize(text, 200)))
        };
        let url = Url::options().base_url(base).parse(text).ok();
        let url = url.filter(|url| {
            matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_URL_BYTES
        });
        let mut url =
            url.ok_or_else(|| bad("give a whole http:// or https:// URL of at most 8 KiB"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(bad("it holds a user name or password"));
        }
        url.set_fragment(None);
        let host = host_of(&url).filter(|host| !host.host().contains('*'));
        Ok(Self { host: host.ok_or_else(|| bad("its host is not a valid name"))?, url })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Fetch { host: self.host.clone(), url: self.url.to_string() }]
    }

    fn source(&self) -> TaintSource {
        TaintSource::Web(self.host.host().to_owned())
    }
}

impl WebFetch {
    /// Reading on in a page that this turn fetched needs no request, and so no permission.
    fn kept(&self, turn: &Turn) -> Option<Arc<str>> {
        let kept = turn.state::<KeptPages>();
        let pages = kept.0.lock();
        let page = pages.iter().find(|(url, _)| *url == self.url && self.offset > Some(0));
        page.map(|(_, text)| Arc::clone(text))
    }

    async fn follow(&self, open_turn: &OpenTurn, mut permit: Permit) -> Result<Arc<str>, Failure> {
        let outbound = Outbound::read(open_turn.project.profile().env());
        let mut target = Target::new(&self.url, None)?;
        for redirects in 0..=MAX_REDIRECTS {
            let fetched = open_turn
                .channel
                .stop()
                .run_until_cancelled(page::fetch(&target.url, &target.host, &permit, &outbound))
                .await;
            let fetched = fetched.unwrap_or(Err(Failure("The turn was stopped.".into())));
            record(open_turn, &target, &permit, &fetched);
            let next = match fetched? {
                Fetched::Redirect(location) => Target::new(&location, Some(&target.url)),
                Fetched::Page { status, text } => {
                    open_turn.taint(target.source());
                    let text = open_turn.session.redact(&text);
                    return match redirects {
                        _ if !status.is_success() => Err(Failure(format!(
                            "The server answered {status}.\n{}",
                            escrow_text::ellipsize(&text, ERROR_PAGE_BYTES)
                        ))),
                        0 => Ok(text.into()),
                        _ => Ok(format!("[Redirected to {}]\n{text}", target.url).into()),
                    };
                }
            };
            // A redirect is the host's own text: it must not spend what is remembered for another host.
            if !next.as_ref().is_ok_and(|next| next.source() == target.source()) {
                open_turn.taint(target.source());
            }
            let next = next?;
            if next.host != target.host {
                let permitted = open_turn.authority.authorize(Self::NAME, next.effects()).await;
                let refused =
                    |refusal| Failure(format!("The page redirects to {}. {refusal}", next.host));
                permit = permitted.map_err(refused)?;
            }
            target = next;
        }
        Err(Failure(format!("The page redirects more than {MAX_REDIRECTS} times.")))
    }
}

fn record(
    open_turn: &OpenTurn,
    target: &Target,
    permit: &Permit,
    fetched: &Result<Fetched, Failure>,
) {
    let record = AuditRecord::new("connection", Actor::Tool(WebFetch::NAME.into()));
    let (record, ending) = match fetched {
        Ok(Fetched::Redirect(_)) => (record, "redirected".into()),
        Ok(Fetched::Page { status, text }) => (record.hashing("page", text), status.to_string()),
        Err(failure) => (record, failure.to_string()),
    };
    let detail = format!("GET {} {ending}", target.url);
    open_turn.recorder.audit(AuditRecord { detail, approver: Some(permit.approver()), ..record });
}

impl Tool for WebFetch {
    const NAME: &'static str = "web_fetch";
    const LABEL: &'static str = "Fetch";
    const KIND: ToolKind = ToolKind::Fetch;
    const REACH: Reach = Reach::AnyMode;
    const REMARKS: &'static [&'static str] = &["prompt"];
    const DESCRIPTION: &'static str = "Read a web page as Markdown.";

    fn schema() -> Value {
        object(1, json!({"url": {"type": "string"}, "offset": {"type": "integer"}}))
    }

    fn subject(&self) -> String {
        self.url.clone()
    }

    async fn effects(&self, turn: &Turn) -> Result<Vec<Effect>, Failure> {
        Ok(match self.kept(turn) {
            Some(_) => vec![Effect::Read],
            None => Target::new(&self.url, None)?.effects(),
        })
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let text = match self.kept(call.turn) {
            Some(text) => text,
            None => self.follow(open_turn, call.permit).await?,
        };
        let start = escrow_text::truncate(&text, self.offset.unwrap_or(0)).len();
        let rest = &text[start..];
        let mut part = escrow_text::truncate(rest, call.turn.result_bytes());
        if part.len() == rest.len() {
            return Ok(Output::text(if rest.is_empty() {
                "[There is no text here.]"
            } else {
                rest
            }));
        }
        if let Some(line_end) = part.rfind('\n').filter(|at| *at > part.len() / 2) {
            part = &part[..=line_end];
        }
        let end = start + part.len();
        let output = format!(
            "{part}\n[{end} of {} bytes. For more, call again with offset {end}.]",
            text.len()
        );
        let kept = call.turn.state::<KeptPages>();
        let mut pages = kept.0.lock();
        pages.retain(|(url, _)| *url != self.url);
        pages.insert(0, (self.url, Arc::clone(&text)));
        pages.truncate(KEPT_PAGES);
        Ok(Output::text(output))
    }
}
