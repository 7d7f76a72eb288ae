//! OpenAI's authorization server for open-source apps, and its list of a plan's models. It refuses whatever
//! the documentation does not allow.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, LazyLock};
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair, RsaPublicKeyComponents};
use serde_json::{Value, json};

use super::{Service, StandIn, decode, json_reply};
use crate::{Reply, Request, Run, tool_command};

const RESOURCE: &str = "https://api.openai.com/v1";
const IDENTITY_SCOPES: &str = "openid profile email offline_access resource.invoke";
const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";

type Fields = BTreeMap<String, String>;

/// ring cannot make an RSA key, so OpenSSL does.
static KEY: LazyLock<RsaKeyPair> = LazyLock::new(|| {
    let made = tool_command("openssl").args(["genpkey", "-algorithm", "RSA"]).output();
    let pem = Run::of(made.expect("openssl is installed")).exits(0).stdout;
    let body: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
    RsaKeyPair::from_pkcs8(&STANDARD.decode(body).unwrap()).unwrap()
});

/// What the person does on the sign-in page.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Consent {
    /// Signs in and shares the plan.
    #[default]
    Full,
    /// Signs in, but does not share the plan.
    WithoutPlan,
    /// Declines.
    Denied,
}

/// The tokens that descend from one sign-in. The last of each kind is the one that works.
pub struct Session {
    /// The client that it belongs to.
    pub client_id: String,
    /// Every access token so far.
    pub access: Vec<String>,
    /// Every refresh token so far.
    pub refresh: Vec<String>,
    /// Whether it has been revoked, by request or because a refresh token was used twice.
    pub is_revoked: bool,
    scope: String,
}

/// The state of the stand-in.
#[derive(Default)]
pub struct ChatGpt {
    /// Who signs in. Their email address is this name at `example.invalid`.
    pub user: String,
    /// What they answer.
    pub consent: Consent,
    /// The `expires_in` of the next access tokens.
    pub lifetime: u64,
    /// Claims that replace the right ones in the next ID tokens.
    pub wrong_claims: Value,
    /// Whether the next ID tokens have a wrong signature.
    pub forges: bool,
    /// Runs after a refresh token has been spent, and before the answer goes out.
    pub during_renewal: Option<Arc<dyn Fn() + Send + Sync>>,
    /// The query of each accepted authorization request.
    pub authorizations: Vec<Fields>,
    /// The client ids that have been issued.
    pub clients: Vec<String>,
    /// Each sign-in's tokens.
    pub sessions: Vec<Session>,
    /// The authorization request and the scope behind each unspent code.
    codes: BTreeMap<String, (Fields, String)>,
    made: usize,
}

impl ChatGpt {
    /// Starts a stand-in at which `ada` shares her plan.
    pub fn start() -> StandIn<Self> {
        StandIn::serve(Self { user: "ada".into(), lifetime: 3600, ..Self::default() })
    }

    /// Returns whether `request` bears an access token that works.
    pub fn admits(&self, request: &Request) -> bool {
        let live =
            self.sessions.iter().filter(|it| !it.is_revoked && it.scope.contains(PLAN_SCOPE));
        live.filter_map(|it| it.access.last()).any(|token| super::bears(request, token))
    }

    /// Returns every access and refresh token that has been issued.
    pub fn tokens(&self) -> Vec<String> {
        self.sessions.iter().flat_map(|it| it.access.iter().chain(&it.refresh)).cloned().collect()
    }

    /// No value has a shape that a redactor knows by itself.
    fn fresh(&mut self, kind: &str) -> String {
        self.made += 1;
        let noise = digest(&SHA256, &self.made.to_le_bytes());
        format!("made-up-{kind}-{}-{}", self.made, URL_SAFE_NO_PAD.encode(&noise.as_ref()[..15]))
    }

    fn authorize(&mut self, query: &Fields) -> Result<Reply, &'static str> {
        let get = |name: &str| query.get(name).map_or("", String::as_str);
        let is_new = get("client_id") == "dynamic_agent_client";
        let port = get("redirect_uri").strip_prefix("http://127.0.0.1:");
        let port = port.and_then(|rest| rest.strip_suffix("/auth/callback")?.parse::<u16>().ok());
        let host = get("ext_agent_host_id").strip_prefix("urn:uuid:").unwrap_or_default();
        let is_repeated = |name| self.authorizations.iter().any(|it| it[name] == get(name));
        let is_fresh = |name| get(name).len() >= 22 && !is_repeated(name);
        require(is_new || self.clients.iter().any(|it| it == get("client_id")), "invalid_client")?;
        require(get("agent_name_hint") == if is_new { "Escrow" } else { "" }, "agent_name_hint")?;
        require(host.len() == 36 && host.get(14..15) == Some("4"), "ext_agent_host_id")?;
        require(get("response_type") == "code" && port.is_some(), "redirect_uri")?;
        require(get("scope") == format!("{IDENTITY_SCOPES} {PLAN_SCOPE}"), "invalid_scope")?;
        require(get("resource") == RESOURCE, "invalid_target")?;
        require(get("code_challenge_method") == "S256", "code_challenge_method")?;
        require(["state", "nonce", "code_challenge"].into_iter().all(is_fresh), "not_fresh")?;
        self.authorizations.push(query.clone());

        let mut back = format!("{}?state={}", get("redirect_uri"), get("state"));
        if self.consent == Consent::Denied {
            back += "&error=access_denied";
        } else {
            let (code, mut asked) = (self.fresh("code"), query.clone());
            back += &format!("&code={code}");
            if is_new {
                let issued = format!("oaiapp_{}", self.clients.len() + 1);
                back += &format!("&client_id={issued}");
                asked.insert("client_id".into(), issued.clone());
                self.clients.push(issued);
            }
            let scope = if self.consent == Consent::Full { get("scope") } else { IDENTITY_SCOPES };
            self.codes.insert(code, (asked, scope.into()));
        }
        Ok(Reply::http(302, "text/plain", "").header("location", &back))
    }

    fn redeem(&mut self, form: &Fields, issuer: &str) -> Result<Reply, &'static str> {
        let get = |name: &str| form.get(name).map_or("", String::as_str);
        let (asked, scope) = self.codes.remove(get("code")).ok_or("invalid_grant")?;
        let challenge = URL_SAFE_NO_PAD.encode(digest(&SHA256, get("code_verifier").as_bytes()));
        require(get("client_id") == asked["client_id"], "invalid_client")?;
        require(get("redirect_uri") == asked["redirect_uri"], "invalid_grant")?;
        require(get("code_verifier").len() >= 43, "invalid_request")?;
        require(challenge == asked["code_challenge"], "invalid_grant")?;
        let (client_id, access, refresh) = (get("client_id").into(), Vec::new(), Vec::new());
        self.sessions.push(Session { client_id, access, refresh, is_revoked: false, scope });
        let mut answer = self.rotate(self.sessions.len() - 1);
        answer["id_token"] = self.id_token(issuer, &asked).into();
        Ok(json_reply(200, answer))
    }

    fn renew(&mut self, form: &Fields) -> Result<Reply, &'static str> {
        let token = form.get("refresh_token").ok_or("invalid_request")?;
        let at = self.sessions.iter().position(|it| it.refresh.contains(token));
        let at = at.ok_or("invalid_refresh_token")?;
        let session = &mut self.sessions[at];
        require(form.get("client_id") == Some(&session.client_id), "invalid_client")?;
        require(!form.contains_key("scope"), "invalid_scope")?;
        require(!session.is_revoked, "refresh_token_invalidated")?;
        session.is_revoked = session.refresh.last() != Some(token);
        require(!session.is_revoked, "refresh_token_reused")?;
        let during = self.during_renewal.clone();
        Ok(json_reply(200, self.rotate(at)).after(move || during.iter().for_each(|run| run())))
    }

    fn rotate(&mut self, at: usize) -> Value {
        let (access, refresh) = (self.fresh("access"), self.fresh("refresh"));
        let session = &mut self.sessions[at];
        session.access.push(access.clone());
        session.refresh.push(refresh.clone());
        json!({
            "access_token": access, "refresh_token": refresh, "token_type": "Bearer",
            "expires_in": self.lifetime, "scope": session.scope,
        })
    }

    fn revoke(&mut self, form: &Fields) -> Result<Reply, &'static str> {
        require(form.get("token_type_hint").is_some_and(|it| it == "refresh_token"), "hint")?;
        let token = form.get("token").ok_or("invalid_request")?;
        for session in self.sessions.iter_mut().filter(|it| it.refresh.contains(token)) {
            require(form.get("client_id") == Some(&session.client_id), "invalid_client")?;
            session.is_revoked = true;
        }
        Ok(Reply::http(200, "text/plain", ""))
    }

    fn id_token(&self, issuer: &str, asked: &Fields) -> String {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        let mut claims = json!({
            "iss": issuer, "aud": [asked["client_id"]], "iat": now, "exp": now + 3600,
            "nonce": asked["nonce"], "sub": format!("user-{}", self.user),
            "email": format!("{}@example.invalid", self.user),
        });
        for (name, value) in self.wrong_claims.as_object().into_iter().flatten() {
            claims[name] = value.clone();
        }
        let parts = [json!({"alg": "RS256", "kid": "one"}), claims];
        let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let message = if self.forges { "something else" } else { &signed };
        let mut signature = vec![0; KEY.public().modulus_len()];
        KEY.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature)
            .unwrap();
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature))
    }
}

impl Service for ChatGpt {
    const NAME: &str = "chatgpt";
    /// It accepts only the tokens that it has issued.
    const TOKEN: &str = "";
    /// The server answers `/v1/models` by itself, as a local model's would.
    const BASE: &str = "/plan";

    fn answer(&mut self, request: &Request, path: &[&str], query: &Fields) -> Reply {
        let issuer = format!("http://{}", request.header("host").unwrap());
        let is_form = request.header("content-type") == Some("application/x-www-form-urlencoded");
        let pairs = request.text.split('&').filter(|_| is_form).filter_map(|it| it.split_once('='));
        let form: Fields = pairs.map(|(name, value)| (name.to_owned(), decode(value))).collect();
        let get = |name: &str| form.get(name).map_or("", String::as_str);
        let found = |body| Ok(json_reply(200, body));
        let answer = match (request.method.as_str(), path) {
            ("GET", [".well-known", "openid-configuration"]) => found(json!({
                "issuer": issuer,
                "jwks_uri": format!("{issuer}/keys"),
                "revocation_endpoint": format!("{issuer}/revoke"),
            })),
            ("GET", ["keys"]) => {
                let RsaPublicKeyComponents::<Vec<u8>> { n, e } = KEY.public().into();
                let [n, e] = [n, e].map(|number| URL_SAFE_NO_PAD.encode(number));
                found(json!({"keys": [{"kty": "RSA", "kid": "one", "n": n, "e": e}]}))
            }
            ("GET", ["api", "accounts", "authorize"]) => self.authorize(query),
            ("POST", ["api", "accounts", "oauth", "token"]) => match get("grant_type") {
                _ if get("resource") != RESOURCE => Err("invalid_target"),
                "authorization_code" => self.redeem(&form, &issuer),
                "refresh_token" => self.renew(&form),
                _ => Err("unsupported_grant_type"),
            },
            ("POST", ["revoke"]) => self.revoke(&form),
            (_, ["plan", ..]) if !self.admits(request) => {
                Ok(json_reply(401, json!({"detail": "The token was not accepted."})))
            }
            ("GET", ["plan", "models"]) => found(json!({"models": [
                {"slug": "plan-hidden", "display_name": "Plan Hidden", "visibility": "hide"},
                {"slug": "plan-large", "display_name": "Plan Large", "visibility": "list"},
                {"slug": "plan-small", "display_name": "Plan <b>Small</b>", "visibility": "list"},
            ]})),
            ("POST", ["plan", "responses"]) => Ok(Reply::text("The plan answers.")),
            _ => Ok(Reply::http(404, "text/plain", "")),
        };
        answer.unwrap_or_else(|code| json_reply(400, json!({"error": code})))
    }
}

impl StandIn<ChatGpt> {
    /// Returns the tables of `config.toml` that lead Escrow here. `[chatgpt]` is the last, so keys can be added.
    pub fn config(&self) -> String {
        let (api, issuer) = (self.url(), self.origin());
        format!(
            "[providers.chatgpt]\nbase_url = '{api}'\n[chatgpt]\nissuer = '{issuer}'\nport = 0\n"
        )
    }

    /// Opens the sign-in page at `url`, and returns the address that it sends the browser to.
    pub fn redirect_from(&self, url: &str) -> String {
        assert!(url.starts_with(&format!("{}/", self.origin())), "{url}");
        let page = visit(url);
        let location = page.lines().find_map(|line| line.strip_prefix("location: "));
        location.unwrap_or_else(|| panic!("the sign-in page refused: {page}")).to_owned()
    }
}

/// Gets an address on 127.0.0.1 as a browser would, and returns the whole response.
pub fn visit(url: &str) -> String {
    let (port, path) = url.strip_prefix("http://127.0.0.1:").unwrap().split_once('/').unwrap();
    let mut stream = TcpStream::connect(("127.0.0.1", port.parse().unwrap())).unwrap();
    write!(stream, "GET /{path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n\r\n").unwrap();
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        head.extend(byte);
    }
    let mut response = String::from_utf8(head).unwrap();
    let length = response.to_lowercase();
    let length =
        length.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    stream.take(length.unwrap_or(0)).read_to_string(&mut response).unwrap();
    response
}

fn require(holds: bool, code: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(code) }
}
