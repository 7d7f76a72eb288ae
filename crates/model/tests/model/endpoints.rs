//! Resolving names, and finding a model for a first run.

use escrow_model::{
    Catalog, Discovered, Endpoint, EndpointError, KeyName, LocalServer, PRESETS, Protocol,
    Providers, discover,
};
use serde_json::json;

use crate::server::{Server, http};
use crate::streams::{KEY, endpoint};

#[test]
fn the_model_is_everything_after_the_first_slash() {
    let found = endpoint("openrouter/anthropic/claude-sonnet-5");
    assert_eq!((found.provider(), found.model()), ("openrouter", "anthropic/claude-sonnet-5"));
    assert_eq!(found.address(), "https://openrouter.ai/api/v1");
    assert!(!format!("{found:?}").contains(KEY));
}

#[test]
fn mistakes_are_told_apart() {
    let error = |name, url, key: Option<&str>| {
        Endpoint::resolve(name, url, &Providers::new(), &|_| key.map(Into::into)).unwrap_err()
    };
    assert!(matches!(error("gpt-5", None, None), EndpointError::BadName(_)));
    assert!(matches!(error("opnai/gpt-5", None, None), EndpointError::UnknownProvider { .. }));
    assert!(matches!(error("compatible/m", None, None), EndpointError::NoBaseUrl(_)));
    assert_eq!(error("compatible/m", Some("localhost:8080/v1"), None), EndpointError::BadBaseUrl);
    assert!(error("google/m", None, Some(" ")).to_string().contains("set GEMINI_API_KEY"));
    let bad = error("openai/m", None, Some("made-up\nhalves"));
    assert!(matches!(bad, EndpointError::BadKey { .. }) && !bad.to_string().contains("halves"));
}

#[test]
fn a_server_of_ones_own_needs_no_key() {
    assert!(
        Endpoint::resolve(
            "anthropic/m",
            Some("http://127.0.0.1:8080/v1"),
            &Providers::new(),
            &|_| None
        )
        .is_ok()
    );
}

#[test]
fn a_user_defined_provider_has_its_own_protocol_address_and_key() {
    let table = json!({"protocol": "anthropic", "base_url": "https://llm.example/v1/", "key_env": "ACME_KEY", "headers": {"x-team": "hush"}});
    let providers: Providers = serde_json::from_value(json!({"acme": table})).unwrap();
    let keys = |name: KeyName| {
        (name == KeyName { provider: "acme", env: Some("ACME_KEY") }).then(|| format!("{KEY}\r\n"))
    };
    let found = Endpoint::resolve("acme/m", None, &providers, &keys).unwrap();
    assert_eq!(
        (found.protocol(), &found.address()[..], found.expose_key()),
        (Protocol::Anthropic, "https://llm.example/v1", Some(KEY))
    );
    assert!(!format!("{providers:?}").contains("hush"));
    assert!(serde_json::from_value::<Providers>(json!({"acme": {"baseurl": ""}})).is_err());
}

#[test]
fn every_default_model_is_in_the_catalog_and_takes_tools() {
    for preset in PRESETS {
        let Some(model) = preset.default_model else { continue };
        let info = Catalog::builtin().lookup(&format!("{}/{model}", preset.name));
        assert!(info.tools && info.context.is_some() && info.price.is_some(), "{model}");
    }
}

#[tokio::test]
async fn a_first_run_takes_a_key_before_a_local_server() {
    let list =
        json!({"data": [{"id": "nomic-embed-text"}, {"id": "llama3"}, {"id": "qwen3-coder:30b"}]});
    let other = Server::start(vec![http(200, "", "<html>not a model server</html>")]).await;
    let running = Server::start(vec![http(200, "", &list.to_string())]).await;
    let local = |provider: &str, server: &Server| LocalServer {
        provider: provider.into(),
        base_url: server.url.clone(),
    };
    let servers = [local("ollama", &other), local("lmstudio", &running)];

    let found =
        discover(&|name| (name.env == Some("GEMINI_API_KEY")).then(|| KEY.into()), &servers)
            .await
            .unwrap();
    assert!(found.model.starts_with("google/") && other.requests().is_empty());

    let expected = Discovered {
        model: "lmstudio/qwen3-coder:30b".into(),
        base_url: Some(running.url.clone()),
    };
    assert_eq!(discover(&|_| None, &servers).await, Some(expected));
    // Neither answers a second time.
    assert_eq!(discover(&|_| None, &servers).await, None);
}
