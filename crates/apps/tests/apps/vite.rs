//! The default template, from the registry to a page in Chromium. It is one case, so that it installs once.

use escrow_agent::Outcome;
use escrow_apps::ProblemKind;
use escrow_testkit::Reply;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::world::*;

crate::cases![the_template_runs_reloads_and_is_checked];

const HOME: &str = "src/pages/Home.tsx";

fn home(body: &str) -> String {
    format!(
        "type Unused = number;\n\nexport default function Home() {{\n  {body}\n  return (\n    <main>\n      <h1>Groceries</h1>\n    </main>\n  );\n}}\n"
    )
}

async fn the_template_runs_reloads_and_is_checked() {
    let builder = Builder::new();
    let app = builder.create("vite").await;
    run(&app).await;
    has(&get(&app, "/").await, "/__escrow/client.js");
    has(&get(&app, &format!("/{HOME}")).await, "Your app starts here");
    assert_eq!(app.check_problems().await.unwrap(), []);

    let mut socket = tokio::net::TcpStream::connect(address(&app)).await.unwrap();
    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
        Sec-WebSocket-Protocol: vite-hmr\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
    socket
        .write_all(
            format!("GET / HTTP/1.1\r\nHost: {}\r\n{upgrade}\r\n\r\n", address(&app)).as_bytes(),
        )
        .await
        .unwrap();

    let (mistyped, throwing) = ("const count: number = \"three\";", "JSON.parse(\"null\").items;");
    let script = [
        Reply::read(HOME),
        Reply::write(HOME, &home(mistyped)),
        Reply::done(),
        Reply::edit(HOME, mistyped, throwing),
        Reply::done(),
        Reply::edit(HOME, throwing, "// Mended."),
        Reply::write("public/frame.html", &framing("h1")),
        Reply::call("screenshot", json!({"path": "/frame.html"})),
        Reply::call("check_app", json!({"check": "build"})),
        Reply::done(),
    ];
    let talk = Chat::new(&builder, &app).say("Make a grocery list.", script).await;
    has(&talk.news(3), "src/pages/Home.tsx:4:9: TS2322");
    has(&talk.news(5), "src/pages/Home.tsx:4:");
    has(&talk.news(5), "TypeError: Cannot read properties of null");
    has(&talk.news(8), r#""location":{"path":"src/pages/Home.tsx","line":7,"column":7}"#);
    has(&talk.news(9), "[exit code 0]");
    assert_eq!((talk.requests.len(), talk.end.outcome), (10, Outcome::Applied));

    let mut heard = Vec::new();
    let hot = async {
        while !String::from_utf8_lossy(&heard).contains(&format!("\"path\":\"/{HOME}\"")) {
            assert!(socket.read_buf(&mut heard).await.unwrap() > 0, "the hot reload socket closed");
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(120), hot).await.unwrap();
    serves(&app, &format!("/{HOME}"), "Groceries").await;
    assert_eq!(app.versions().await.unwrap()[0].summary, "Make a grocery list.");
    assert_eq!(builder.git(app.project().root(), &["status", "--porcelain", "--ignored"]), "");

    write(&app, HOME, home(mistyped));
    write(&app, "src/App.tsx", read(&app, "src/App.tsx").replace("path=\"*\"", "path=\"/lists\""));
    assert_eq!(
        app.check_problems().await.unwrap().iter().map(|it| it.kind).collect::<Vec<_>>(),
        [ProblemKind::Types]
    );
    assert_eq!(app.routes().unwrap(), ["/", "/frame.html", "/lists"]);
    builder.apps.shutdown().await;
}
