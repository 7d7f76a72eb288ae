//! Streams, recordings and the `generate_image` tool.

use escrow_testkit::{End, Reply, Server, base64, png};
use serde_json::json;

use super::*;
use crate::world;

#[test]
fn each_protocol_is_asked_for_images_and_its_images_land_and_can_be_undone() {
    for (model, asks) in [
        (GEMINI, r#""responseModalities":["TEXT","IMAGE"]"#),
        ("openrouter/painter", r#""modalities":["image","text"]"#),
        ("openai/painter", r#"{"type":"image_generation"}"#),
    ] {
        let world = world(&[]);
        world.configure(format!("[models.'{model}']\nimage_output = true"));
        let run = ask(&world, model, "Draw a logo.", drawing("Here."), &[]).ends("applied", None);
        assert!(run.requests[0].text.contains(asks), "{model}");
        assert!(run.requests[0].text.contains("[media-file: "), "{model}");
        let event = &run.events("media")[0];
        assert_eq!(
            json!([event["path"], event["mime"], event["bytes"]]),
            json!(["generated-1.png", "image/png", png(0).len()])
        );
        assert_eq!((bytes(&world, "generated-1.png"), warnings(&run)), (png(0), vec![]));
        world.escrow(&["undo"]).exits(0);
        assert!(world.snapshot().is_empty());
    }
}

#[test]
#[ignore = "needs other people's recordings in ../shared/streams; `scripts/test` runs it if they are there"]
fn the_recordings_save_whole_and_not_when_cut() {
    let beside = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/streams");
    let recordings = std::env::var("ESCROW_RECORDINGS").unwrap_or(beside.into());
    for (file, model) in [("gemini/image.sse", GEMINI), ("responses/azure-image.sse", "openai/m")] {
        let body = fs::read_to_string(format!("{recordings}/{file}"));
        let (world, body) = (world(&[]), body.expect("the recording is in ../shared/streams"));
        let stream = |body: &str| Reply::http(200, "text/event-stream", body);
        let cut = &body[..body.trim_end().len() - 20];
        ask(&world, model, "go", stream(cut), &[]).ends("failed", Some("disconnected"));
        assert!(world.snapshot().is_empty());
        let run = ask(&world, model, "go", stream(&body), &[]).ends("applied", None);
        assert_eq!(bytes(&world, &saved(&run)[0]).len(), run.events("media")[0]["bytes"]);
        assert_eq!(world.snapshot().len(), 1);
    }
}

#[test]
fn a_whole_image_in_an_unfinished_response_reaches_nothing() {
    let world = world(&[]);
    for end in [End::Cut, End::Eof, End::Length, End::Filter, End::Error] {
        let run = ask(&world, GEMINI, "go", drawing("Here.").ending(end), &[]).exits(1);
        assert!(saved(&run).is_empty() && world.snapshot().is_empty(), "{end:?}");
    }
}

#[test]
fn ask_and_plan_land_media_and_nothing_else() {
    for mode in ["ask", "plan"] {
        let world = world(&[]);
        let script = [Reply::write("a.txt", "a").and_image(&png(0)), Reply::done()];
        let run = world.run(script, &["--mode", mode]).ends("applied", None);
        assert_eq!(saved(&run), ["generated-1.png"]);
        assert_eq!(world.snapshot().len(), 1);
    }
}

#[test]
fn a_model_that_can_draw_and_did_not_is_noticed() {
    let world = world(&[]);
    let warned = |model, prompt| {
        warnings(&ask(&world, model, prompt, Reply::done(), &["--mode", "ask"])).len()
    };
    assert_eq!(warned(GEMINI, "Please draw me a small logo."), 1);
    assert_eq!(warned(GEMINI, "What is in the logo?"), 0);
    assert_eq!(warned("google/coder", "Please draw me a small logo."), 0);
    ask(&world, GEMINI, "go", Reply::done(), &["--actions", "tools"])
        .exits(2)
        .says("cannot call tools");
}

#[test]
fn generate_image_needs_an_image_model_and_stages_what_it_makes() {
    let world = world(&[("public/hero.png", "the user's")]);
    let call =
        || Reply::call("generate_image", json!({"prompt": "a fox", "path": "public/hero.png"}));
    let run = world.run([call(), Reply::done()], &[]).ends("unchanged", None);
    assert!(!run.requests[0].tools().contains(&"generate_image".into()));
    assert!(run.error(0).contains("image_model"));

    let answer = json!({"data": [{"b64_json": base64(&png(9))}], "usage": {"output_tokens": 700}});
    let whole = answer.to_string();
    let json = |body: &str| Reply::http(200, "application/json", body);
    let painter = Server::start([json(&whole[..whole.len() - 2]), json(&whole)]);
    world.configure(format!(
        "image_model = 'compatible/painter'\nimage_base_url = '{}'\n[models.'compatible/scripted']\nprice = {{ input = 1.0, output = 1.0 }}",
        painter.url()
    ));
    let script = [call(), call(), Reply::read("public/hero-1.png"), Reply::done()];
    let run = world.run(script, &["--mode", "ask", "--trust"]).ends("applied", None);
    assert!(run.requests[0].tools().contains(&"generate_image".into()));
    assert!(run.error(0).contains("No image was made"));
    assert!(run.output(1).ends_with("saved as public/hero-1.png"));
    assert!(!run.requests[2].text.contains(&base64(&png(9))));
    assert!(run.requests[3].text.contains(&base64(&png(9))), "read_file shows it");
    assert_eq!(painter.requests()[1].json()["prompt"], "a fox");
    assert_eq!(run.end()["usage"]["output_tokens"], 720);
    assert_eq!(
        (bytes(&world, "public/hero-1.png"), world.read("public/hero.png")),
        (png(9), "the user's".into())
    );

    let capped = world.run([call(), Reply::done()], &["--max-cost", "5"]);
    assert!(capped.error(0).contains("cost cap"));
    assert_eq!(painter.count(), 2);
}
