//! The HTTP proxy's side of one connection: a `CONNECT` tunnel, or one plain request.

use std::io;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use url::Position;

use super::HostRule;
use super::egress::{Egress, Failure};
use super::upstream::Hop;

const LONGEST_HEAD: u64 = 64 << 10;
const HEAD_TIMEOUT: Duration = Duration::from_secs(60);

type Peer = BufReader<TcpStream>;

struct Request {
    method: String,
    target: HostRule,
    /// Absent in a tunnel.
    url: Option<url::Url>,
    /// The names are in lower case.
    headers: Vec<(String, Vec<u8>)>,
}

pub(super) async fn answer(egress: &Egress, client: TcpStream) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let Some(request) = Request::parse(&read_head(&mut client).await?) else {
        return refuse(client, "400 Bad Request", "this is not a request for an HTTP proxy").await;
    };
    let expected = STANDARD.encode(format!("escrow:{}", egress.password));
    let given = request.header("proxy-authorization");
    if given.and_then(|value| value.rsplit(|&byte| byte == b' ').next())
        != Some(expected.as_bytes())
    {
        let status =
            "407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=\"escrow\"";
        return refuse(client, status, "use the user name and password in $HTTPS_PROXY").await;
    }
    let (host, port) = (request.target.host(), request.target.port().unwrap_or(443));
    let hop = match egress.upstream.hop(host, port, request.url.is_none()) {
        Ok(hop) => hop,
        Err(why) if egress.allows(host, port) => {
            return refuse(client, "502 Bad Gateway", why).await;
        }
        Err(_) => None,
    };
    let server = match egress.open(host, port, hop.as_ref()).await {
        Ok(server) => BufReader::new(server),
        Err(Failure::Refused(why)) => return refuse(client, "403 Forbidden", &why).await,
        Err(Failure::Unreachable(why)) => return refuse(client, "502 Bad Gateway", &why).await,
    };
    match &request.url {
        None => tunnel(client, server, &request.target, hop).await,
        Some(url) => relay(client, server, &request, url, hop).await,
    }
}

async fn tunnel(
    mut client: Peer,
    mut server: Peer,
    target: &HostRule,
    hop: Option<Hop>,
) -> io::Result<()> {
    if let Some(hop) = hop {
        let code = ask_for_tunnel(&mut server, target, &hop).await?;
        if code / 100 != 2 {
            return refuse(
                client,
                "502 Bad Gateway",
                &format!("the configured proxy answered {code}"),
            )
            .await;
        }
    }
    client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
    tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, 16 << 10, 64 << 10)
        .await
        .map(drop)
}

/// Returns the status with which the user's proxy answers.
pub(super) async fn ask_for_tunnel(
    proxy: &mut Peer,
    target: &HostRule,
    hop: &Hop,
) -> io::Result<u16> {
    let head = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n", hop.authorization);
    proxy.write_all(head.as_bytes()).await?;
    let head = read_head(proxy).await?;
    let mut headers = room_for_headers(&head);
    let mut response = httparse::Response::new(&mut headers);
    let is_whole = response.parse(&head).is_ok_and(|status| status.is_complete());
    Ok(response.code.filter(|_| is_whole).unwrap_or(0))
}

async fn relay(
    mut client: Peer,
    mut server: Peer,
    request: &Request,
    url: &url::Url,
    hop: Option<Hop>,
) -> io::Result<()> {
    let authority = &url[Position::BeforeHost..Position::AfterPort];
    let path = &url[Position::BeforePath..Position::AfterQuery];
    // An upstream proxy would take a second request to anywhere, so it gets exactly one.
    let (mut head, body_length) = match hop {
        None => (format!("{} {path} HTTP/1.1\r\n", request.method), u64::MAX),
        Some(Hop { authorization, .. }) => match request.body_length() {
            Some(length) => (
                format!("{} http://{authority}{path} HTTP/1.1\r\n{authorization}", request.method),
                length,
            ),
            None => return refuse(client, "411 Length Required", "send one Content-Length").await,
        },
    };
    head.push_str(&format!("Host: {authority}\r\nConnection: close\r\n"));
    let mut head = head.into_bytes();
    for (name, value) in &request.headers {
        if !matches!(name.as_str(), "host" | "connection" | "keep-alive")
            && !name.starts_with("proxy-")
        {
            head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
    }
    head.extend(b"\r\n");
    server.write_all(&head).await?;
    let (from_client, mut to_client) = tokio::io::split(&mut client);
    let (mut from_server, mut to_server) = tokio::io::split(&mut server);
    let send = async {
        tokio::io::copy(&mut from_client.take(body_length), &mut to_server).await?;
        std::future::pending().await
    };
    tokio::select! {
        failed = send => failed,
        answered = tokio::io::copy(&mut from_server, &mut to_client) => answered.map(drop),
    }
}

async fn refuse(mut client: Peer, status: &str, why: &str) -> io::Result<()> {
    let body = format!("Escrow's sandbox: {why}\n");
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\nConnection: close"
    );
    client.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await?;
    client.shutdown().await
}

/// Reads up to the first empty line. A head that is cut short or too long comes back empty.
async fn read_head(peer: &mut Peer) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    let mut peer = peer.take(LONGEST_HEAD);
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if tokio::time::timeout(HEAD_TIMEOUT, peer.read_until(b'\n', &mut head)).await?? == 0 {
            return Ok(Vec::new());
        }
    }
    Ok(head)
}

fn room_for_headers(head: &[u8]) -> Vec<httparse::Header<'_>> {
    vec![httparse::EMPTY_HEADER; memchr::memchr_iter(b'\n', head).count()]
}

impl Request {
    fn parse(head: &[u8]) -> Option<Self> {
        let mut headers = room_for_headers(head);
        let mut request = httparse::Request::new(&mut headers);
        request.parse(head).ok().filter(httparse::Status::is_complete)?;
        let (method, target) = (request.method?, request.path?);
        let (target, url) = if method == "CONNECT" {
            let target: HostRule = target.parse().ok()?;
            (HostRule::exact(target.host(), target.port()?)?, None)
        } else {
            let url = url::Url::parse(target).ok().filter(|url| url.scheme() == "http")?;
            (HostRule::exact(url.host_str()?, url.port().unwrap_or(80))?, Some(url))
        };
        let headers =
            request.headers.iter().map(|it| (it.name.to_ascii_lowercase(), it.value.into()));
        Some(Self { method: method.into(), target, url, headers: headers.collect() })
    }

    fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_slice())
    }

    /// The body's length, if there is only one way to read it.
    fn body_length(&self) -> Option<u64> {
        let mut lengths = self.headers.iter().filter(|(name, _)| name == "content-length");
        match (self.header("transfer-encoding"), lengths.next(), lengths.next()) {
            (None, None, _) => Some(0),
            (None, Some((_, length)), None) if length.iter().all(u8::is_ascii_digit) => {
                str::from_utf8(length).ok()?.parse().ok()
            }
            _ => None,
        }
    }
}
