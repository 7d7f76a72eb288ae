//! Lets an app's server reach a local database: a port on loopback, behind a password that is new each time.
//!
//! Its connections share one back end. Each has it from its first message until its transaction has ended.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use escrow_store::ContentHash;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::{DatabaseGuard, LocalDatabase, POLL_INTERVAL, QUERY_TIMEOUT, wire};
use crate::error::{Error, Result};

const MAX_CONNECTIONS: usize = 100;
const MAX_GREETING_BYTES: usize = 10_000;
const MAX_BATCH_BYTES: usize = 64 << 20;
/// A client that idles in a transaction holds up everyone else, Escrow too.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(15);
const TLS_OR_GSS: [[u8; 4]; 2] = [[4, 210, 22, 47], [4, 210, 22, 48]];
const SETTINGS: &[&str] = &[
    "server_version\x0019.0\0",
    "server_encoding\0UTF8\0",
    "client_encoding\0UTF8\0",
    "DateStyle\0ISO, MDY\0",
    "integer_datetimes\0on\0",
    "standard_conforming_strings\0on\0",
];

type Client = BufReader<TcpStream>;

/// Dropping it closes the port and every connection.
pub(crate) struct DatabaseListener {
    pub(crate) local: LocalDatabase,
    pub(crate) port: u16,
    password: String,
    _task: AbortOnDropHandle<()>,
}

impl DatabaseListener {
    pub(crate) async fn open(local: LocalDatabase) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(Error::system)?;
        let port = listener.local_addr().map_err(Error::system)?.port();
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(Error::system)?;
        let password = hex::encode(random);
        let (served, expected) = (local.clone(), ContentHash::of(format!("{password}\0")));
        let task = tokio::spawn(async move {
            let mut clients = JoinSet::new();
            loop {
                let Ok((stream, _)) = listener.accept().await else {
                    // Such as too many open files, which passes.
                    tokio::time::sleep(POLL_INTERVAL).await;
                    continue;
                };
                while clients.try_join_next().is_some() {}
                if clients.len() < MAX_CONNECTIONS && stream.set_nodelay(true).is_ok() {
                    clients.spawn(serve(BufReader::new(stream), served.clone(), expected));
                }
            }
        });
        Ok(Self { local, port, password, _task: AbortOnDropHandle::new(task) })
    }

    pub(crate) fn url(&self) -> String {
        format!("postgres://postgres:{}@127.0.0.1:{}/postgres", self.password, self.port)
    }
}

async fn serve(mut client: Client, local: LocalDatabase, password: ContentHash) -> io::Result<()> {
    if !timeout(CLIENT_TIMEOUT, sign_in(&mut client, password)).await?? {
        return client.write_all(&wire::fatal("28P01", "password authentication failed")).await;
    }
    let settings = SETTINGS.iter().flat_map(|setting| wire::message(b'S', setting.as_bytes()));
    let mut welcome = wire::message(b'R', &[0; 4]);
    welcome.extend(settings.chain(wire::message(b'K', &[0; 8])));
    client.write_all(&[&welcome, wire::IDLE].concat()).await?;

    let mut held: Option<DatabaseGuard> = None;
    loop {
        let batch = match held {
            Some(_) => match timeout(CLIENT_TIMEOUT, next_batch(&mut client)).await {
                Ok(batch) => batch?,
                Err(_) => {
                    drop(held);
                    let why = "the transaction idled for 15 seconds, and was rolled back";
                    return client.write_all(&wire::fatal("25P03", why)).await;
                }
            },
            None => next_batch(&mut client).await?,
        };
        // Whoever comes next rolls back what this client leaves open.
        let Some(batch) = batch else { return Ok(()) };
        let answered = async {
            let mut guard = match held.take() {
                Some(guard) => guard,
                None => local.ready().await?,
            };
            let answer = guard.exchange(&batch, QUERY_TIMEOUT).await?;
            held = (!wire::ends_idle(&answer)).then_some(guard);
            Ok::<_, Error>(answer)
        };
        match answered.await {
            Ok(answer) => timeout(CLIENT_TIMEOUT, client.write_all(&answer)).await??,
            Err(error) => return client.write_all(&wire::fatal("57P03", &error.to_string())).await,
        }
    }
}

async fn sign_in(client: &mut Client, password: ContentHash) -> io::Result<bool> {
    loop {
        let greeting = body(client, MAX_GREETING_BYTES).await?;
        if greeting.starts_with(&[0, 3]) {
            break;
        }
        if !TLS_OR_GSS.iter().any(|request| greeting == request) {
            return Ok(false);
        }
        client.write_all(b"N").await?;
    }
    // Asks for the password in the clear, which does not leave the machine.
    client.write_all(&wire::message(b'R', &[0, 0, 0, 3])).await?;
    Ok(client.read_u8().await? == b'p'
        && ContentHash::of(body(client, MAX_GREETING_BYTES).await?) == password)
}

/// The messages up to the next one that wants an answer. `None` if the client says goodbye.
async fn next_batch(client: &mut Client) -> io::Result<Option<Vec<u8>>> {
    let mut batch = Vec::new();
    loop {
        let kind = client.read_u8().await?;
        if !b"BCDEHPQS".contains(&kind) {
            return Ok(None);
        }
        let body = body(client, MAX_BATCH_BYTES.saturating_sub(batch.len())).await?;
        batch.extend(wire::message(kind, &body));
        if matches!(kind, b'Q' | b'S' | b'H') {
            return Ok(Some(batch));
        }
    }
}

async fn body(client: &mut Client, limit: usize) -> io::Result<Vec<u8>> {
    let length = (client.read_u32().await? as usize).checked_sub(4).filter(|it| *it < limit);
    let mut body = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
    client.read_exact(&mut body).await.map(|_| body)
}
