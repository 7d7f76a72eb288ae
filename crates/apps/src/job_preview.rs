//! Shows a background job's server in the user's browser, under the same guards as an app's preview.

use std::sync::Arc;

use escrow_agent::JobServers;

use crate::error::Result;
use crate::proxy::{Proxy, Upstream};

/// Returns the address at which the job's `port` can be opened until the job ends. Its pages can reach no other host.
pub async fn preview_job(servers: JobServers, port: u16) -> Result<String> {
    let proxy = Proxy::open(None, Arc::default()).await?;
    proxy.set_upstream(Upstream::DevServer { handle: servers.handle, port });
    let url = proxy.url();
    tokio::spawn(async move {
        servers.ended.cancelled().await;
        drop(proxy);
    });
    Ok(url)
}
