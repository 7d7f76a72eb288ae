//! `web_fetch`, against sites on loopback.

use escrow_testkit::{Reply, Run, Server};
use serde_json::json;

use crate::attended::{Attended, NO, ONCE};
use crate::world;

fn fetch(url: &str) -> Reply {
    Reply::call("web_fetch", json!({"url": url}))
}

fn grant(site: &Server) -> String {
    format!("net:{}", site.address())
}

fn text(body: &str) -> Reply {
    Reply::http(200, "text/plain", body)
}

fn redirect(to: &str) -> Reply {
    Reply::http(302, "text/plain", "").header("Location", to)
}

/// The result of fetching each answer in turn.
fn fetched(answers: Vec<Reply>) -> (Run, Server) {
    let count = answers.len();
    let site = Server::start(answers);
    let script = (0..count).map(|number| fetch(&format!("{}/{number}", site.url())));
    let run =
        world(&[]).run(script.chain([Reply::done()]), &["--mode", "ask", "--allow", &grant(&site)]);
    (run, site)
}

#[test]
fn a_page_becomes_markdown() {
    let html = r##"<!doctype html><title>Guide</title><style>p{}</style><script>if (a<b) x("</p>")</script>
        <nav><a href="/menu">Menu</a></nav><h2>Set <em>up</em><a href="#up"></a></h2>
        <p>Fish &amp; chips, <a href="../next?a=1">read <b>on</b></a>.<p>Use <code>x</code>
        <ol><li><p>one<ul><li>inner</ul><li>two</ol>
        <pre><code>fn a() {
    1 &lt; 2
}</code></pre><table><tr><th>Key<th>Use<tr><td>a|b<td><p>c</table>end"##;
    let (run, site) = fetched(vec![Reply::http(200, "text/html", html)]);
    let expected = format!(
        "# Guide\n\n## Set *up*\n\nFish & chips, [read **on**](http://{}/next?a=1).\n\nUse `x`\n\n\
         1. one\n   - inner\n2. two\n\n```\nfn a() {{\n    1 < 2\n}}\n```\n\n\
         | Key | Use |\n| --- | --- |\n| a\\|b | c |\n\nend",
        site.address()
    );
    assert_eq!(run.output(0), expected);
}

#[test]
fn character_sets_odd_pages_and_errors() {
    let (run, _) = fetched(vec![
        Reply::http(200, "text/plain; charset=Shift_JIS", *b"\x93\xfa\x96\x7b"),
        Reply::http(200, "text/html", *b"<meta charset='windows-1251'>\xe4\xe0"),
        Reply::http(200, "text/plain", *b"caf\xe9."),
        Reply::http(200, "text/plain", *b"\xff\xfeh\0i\0"),
        Reply::http(200, "text/html", "<div><ul>".repeat(50_000) + "deep"),
        Reply::http(
            200,
            "text/plain",
            *b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xcb\xc8\x04\0\xac\x2a\x93\xd8\x02\0\0\0",
        )
        .header("Content-Encoding", "gzip"),
        Reply::http(200, "application/zip", *b"PK\x03\x04\0\0\0\0\x01\x02"),
        Reply::http(404, "text/html", "<p>No such page"),
    ]);
    assert_eq!(
        [0, 1, 2, 3, 4, 5].map(|call| run.output(call)),
        ["日本", "да", "café.", "hi", "deep", "hi"]
    );
    assert!(run.error(6).contains("binary"));
    assert!(run.error(7).contains("404 Not Found.\nNo such page"));
}

#[test]
fn only_plain_web_addresses_of_granted_hosts_are_fetched() {
    let site = Server::start([text("page")]);
    let urls = [
        site.url(),
        format!("http://me:pw@{}/", site.address()),
        "file:///notes.txt".into(),
        "no address".into(),
    ];
    let script = urls.iter().map(|url| fetch(url)).chain([Reply::done()]);
    let run = world(&[]).run(script, &[]);
    assert!(run.error(0).contains(&format!("--allow {}", grant(&site))));
    (1..4).for_each(|call| assert!(run.error(call).contains("cannot be fetched")));
    assert_eq!(site.count(), 0);
}

#[test]
fn each_new_host_of_a_redirect_goes_through_policy() {
    let far = Server::start([text("arrived")]);
    let onward = far.url();
    let near = Server::answering(move |_, request| match request.path.as_str() {
        "/v1" => redirect("/next"),
        "/v1/loop" => redirect("/v1/loop"),
        _ => redirect(&onward),
    });
    let script = || [fetch(&near.url()), Reply::done()];
    let world = world(&[]);
    let talk = Attended::new(&world).prompt(script(), &[ONCE, NO]);
    assert_eq!((talk.asked.len(), &talk.asked[1].detail, far.count()), (2, &far.url(), 0));
    let run = world.run(script(), &["--allow", &grant(&near)]);
    assert!(run.error(0).contains(&grant(&far)) && far.count() == 0);
    let run = world.run(script(), &["--allow", &grant(&near), "--allow", &grant(&far)]);
    assert_eq!(run.output(0), format!("[Redirected to {}]\narrived", far.url()));
    let run = world
        .run([fetch(&format!("{}/loop", near.url())), Reply::done()], &["--allow", &grant(&near)]);
    assert!(run.error(0).contains("more than 10 times"));
}

#[test]
fn a_page_taints_and_is_audited_and_its_rest_needs_no_second_request() {
    let page: String = (0..9000).map(|line| format!("line {line}\n")).collect();
    let site = Server::start([text(&page)]);
    let world = world(&[]);
    world.configure(format!("allow = [{:?}]", grant(&site)));
    let more = Reply::call("web_fetch", json!({"url": site.url(), "offset": page.len() - 10}));
    let run =
        world.run([fetch(&site.url()), more, fetch(&site.url()), Reply::done()], &["--trust"]);
    let first = run.output(0);
    let (shown, footer) = first.rsplit_once("\n[").unwrap();
    assert!(page.starts_with(shown) && footer.contains(&format!("offset {}", shown.len())));
    assert_eq!(run.output(1), "line 8999\n");
    assert!(run.error(2).contains("Remembered grants are suspended"));
    assert_eq!(site.count(), 1);
    world
        .escrow(&["audit", "show", "--kind", "connection"])
        .says(&format!("GET {} 200", site.url()));
}

#[test]
fn a_public_name_for_a_private_address_is_refused_and_the_users_proxy_is_used() {
    let (world, proxy) = (world(&[]), Server::start([text("by proxy")]));
    let hosts = world.root().join("hosts");
    std::fs::write(&hosts, "127.0.0.1 docs.example.com docs.test\n").unwrap();
    let with_hosts = || {
        let mut command = world.program("unshare");
        command
            .args(["-rm", "sh", "-c", r#"mount --bind "$0" /etc/hosts && exec "$@""#])
            .arg(&hosts);
        command
    };
    escrow_testkit::require_user_namespaces();
    let port = proxy.address().port();
    for proxy_setting in [String::new(), format!("http://me:pw@{}", proxy.address())] {
        let names =
            ["docs.example.com", "docs.test"].map(|name| fetch(&format!("http://{name}:{port}/a")));
        let model = Server::start(names.into_iter().chain([Reply::done()]));
        let mut command = with_hosts();
        command.args([
            env!("CARGO_BIN_EXE_escrow"),
            "run",
            "--json",
            "-m",
            "compatible/scripted",
            "--base-url",
            &model.url(),
        ]);
        command.args(["--allow", "net:docs.example.com", "--allow", "net:docs.test", "Read it."]);
        let run = Run::of(command.env("http_proxy", proxy_setting).output().unwrap());
        assert!(run.error(0).contains("not a public address"));
        assert_eq!(run.output(1), "by proxy");
    }
    let [direct, proxied] = &proxy.requests()[..] else { panic!("{:?}", proxy.requests()) };
    assert_eq!(
        (direct.path.as_str(), &proxied.path),
        ("/a", &format!("http://docs.test:{port}/a"))
    );
    assert_eq!(proxied.header("proxy-authorization"), Some("Basic bWU6cHc="));
}
