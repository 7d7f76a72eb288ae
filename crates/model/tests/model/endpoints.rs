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
        Endpoint::resolve(name, url, &Providers::new(), &|_| key.map(Into::into), &|_| None)
            .unwrap_err()
    };
    assert!(matches!(error("gpt-5", None, None), EndpointError::BadName(_)));
    assert!(matches!(error("opnai/gpt-5", None, None), EndpointError::UnknownProvider { .. }));
    assert!(matches!(error("compatible/m", None, None), EndpointError::NoBaseUrl { .. }));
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
            &|_| None,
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
    let found = Endpoint::resolve("acme/m", None, &providers, &keys, &|_| None).unwrap();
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
        assert!(
            info.tools && info.context.is_some() && info.price.is_some() != preset.signs_in(),
            "{model}"
        );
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

#[test]
fn the_vendors_own_variables_give_the_address() {
    let vertex = "googleapis.com/v1/projects/p/locations";
    for (model, variables, address) in [
        ("ollama/m", "OLLAMA_HOST=0.0.0.0", "http://127.0.0.1:11434/v1".to_owned()),
        ("ollama/m", "OLLAMA_HOST=:7000", "http://127.0.0.1:7000/v1".into()),
        ("ollama/m", "OLLAMA_HOST=box.test", "http://box.test:11434/v1".into()),
        ("ollama/m", "OLLAMA_HOST=http://box.test", "http://box.test/v1".into()),
        ("ollama/m", "OLLAMA_HOST=https://box.test/ollama/", "https://box.test/ollama/v1".into()),
        ("ollama/m", "OLLAMA_HOST=::1", "http://[::1]:11434/v1".into()),
        ("ollama/m", "OLLAMA_HOST=[::]:7000", "http://127.0.0.1:7000/v1".into()),
        ("ollama/m", "OLLAMA_HOST=", "http://127.0.0.1:11434/v1".into()),
        ("anthropic/m", "ANTHROPIC_BASE_URL=https://gw.test/v1", "https://gw.test/v1".into()),
        ("chatgpt/m", "OPENAI_BASE_URL=https://gw.test/v1", "https://api.openai.com/v1".into()),
        (
            "azure/gpt-5.6",
            "AZURE_OPENAI_ENDPOINT=https://r.openai.azure.com/",
            "https://r.openai.azure.com/openai/v1".into(),
        ),
        (
            "azure/claude-opus-5",
            "AZURE_OPENAI_ENDPOINT=https://r.openai.azure.com/",
            "https://r.services.ai.azure.com/anthropic/v1".into(),
        ),
        (
            "bedrock/m",
            "AWS_REGION=eu-west-1",
            "https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic/v1".into(),
        ),
        ("vertex/m", "GOOGLE_CLOUD_PROJECT=p", format!("https://aiplatform.{vertex}/global")),
        (
            "vertex/m",
            "GOOGLE_CLOUD_PROJECT=p CLOUD_ML_REGION=us-east5",
            format!("https://us-east5-aiplatform.{vertex}/us-east5"),
        ),
        (
            "vertex/m",
            "GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=eu",
            format!("https://aiplatform.eu.rep.{vertex}/eu"),
        ),
    ] {
        let env = |name: &str| {
            variables
                .split(' ')
                .find_map(|it| it.strip_prefix(name)?.strip_prefix('='))
                .map(String::from)
        };
        let found = Endpoint::resolve(model, None, &Providers::new(), &|_| Some(KEY.into()), &env);
        assert_eq!(found.unwrap().address(), address, "{variables}");
    }
}

#[test]
fn a_first_run_tries_both_ports_of_llama_cpp() {
    let servers = LocalServer::usual(&|_| None).into_iter().filter(|it| it.provider == "llamacpp");
    let addresses: Vec<_> = servers.map(|server| server.base_url).collect();
    assert_eq!(addresses, ["http://127.0.0.1:9931/v1", "http://127.0.0.1:8080/v1"]);
}
