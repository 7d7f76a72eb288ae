//! Decides on, logs and opens each of a command's connections.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::address::{ResolveError, resolve, resolve_checked};
use super::upstream::Hop;
use super::{Connections, HostRule, Upstream, proxy};

/// Connections beyond this many on one listener wait their turn.
const MOST_OPEN: usize = 256;

/// One command's way out.
pub(crate) struct Egress {
    pub hosts: Vec<HostRule>,
    /// Granted registries. They may be at private addresses, as mirrors are: the user chose these
    /// names, not the model.
    pub registries: Vec<HostRule>,
    pub upstream: Upstream,
    /// The proxy's password, which keeps other commands and other users from using these grants.
    pub password: String,
    pub log: Connections,
}

/// What a listener is for.
#[derive(Clone, Debug)]
pub(crate) enum Service {
    Proxy,
    Forward { host: String, port: u16 },
}

pub(super) enum Failure {
    Refused(String),
    Unreachable(String),
}

impl Egress {
    pub(crate) fn allows(&self, host: &str, port: u16) -> bool {
        self.rules().any(|rule| rule.allows(host, port))
    }

    pub(crate) fn rules(&self) -> impl Iterator<Item = &HostRule> {
        self.hosts.iter().chain(&self.registries)
    }

    /// Serves until dropped, which also closes every connection.
    pub(crate) async fn serve(self: Arc<Self>, listener: TcpListener, service: Service) {
        let mut open = JoinSet::new();
        loop {
            while open.try_join_next().is_some() {}
            if open.len() >= MOST_OPEN {
                open.join_next().await;
            }
            let Ok((client, _)) = listener.accept().await else {
                // Out of descriptors, most likely; some will be closed soon.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let _ = client.set_nodelay(true);
            let egress = Arc::clone(&self);
            match service.clone() {
                Service::Proxy => open.spawn(async move { proxy::answer(&egress, client).await }),
                Service::Forward { host, port } => {
                    open.spawn(async move { egress.forward(client, &host, port).await })
                }
            };
        }
    }

    async fn forward(&self, mut client: TcpStream, host: &str, port: u16) -> io::Result<()> {
        match self.open(host, port, None).await {
            Ok(mut server) => {
                tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
            }
            // A reset is the nearest thing to a refusal, once accepted.
            Err(_) => client.set_zero_linger(),
        }
    }

    /// Connects to the host, or to the hop that will, if the grants and the address rule allow it.
    pub(super) async fn open(
        &self,
        host: &str,
        port: u16,
        hop: Option<&Hop>,
    ) -> Result<TcpStream, Failure> {
        let found = if self.registries.iter().any(|rule| rule.allows(host, port)) {
            resolve(host, port).await
        } else if self.allows(host, port) {
            resolve_checked(host, port).await
        } else {
            self.log.record(host, port, false);
            return Err(Failure::Refused(format!("no grant allows {host}:{port}")));
        };
        if let Err(refusal @ ResolveError::Refused { .. }) = &found {
            self.log.record(host, port, false);
            return Err(Failure::Refused(refusal.to_string()));
        }
        self.log.record(host, port, true);
        // Behind a proxy, outside names often do not resolve here at all.
        let found = match hop {
            Some(hop) => resolve(&hop.host, hop.port).await,
            None => found,
        };
        let addresses = found.map_err(|error| Failure::Unreachable(error.to_string()))?;
        let server = connect(addresses).await;
        server.map_err(|error| {
            Failure::Unreachable(format!("could not reach {host}:{port}: {error}"))
        })
    }
}

/// Tries the addresses in order, each with a head start, so that a dead one costs little.
async fn connect(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let mut waiting = addresses.into_iter();
    let mut attempts = JoinSet::new();
    let mut last = io::Error::other("it has no address");
    loop {
        if let Some(address) = waiting.next() {
            attempts.spawn(async move {
                tokio::time::timeout(Duration::from_secs(30), TcpStream::connect(address)).await?
            });
        }
        match tokio::time::timeout(Duration::from_millis(250), attempts.join_next()).await {
            Ok(Some(Ok(Ok(stream)))) => return stream.set_nodelay(true).map(|()| stream),
            Ok(Some(Ok(Err(error)))) => last = error,
            Ok(None) => return Err(last),
            Ok(Some(Err(_))) | Err(_) => {}
        }
    }
}
