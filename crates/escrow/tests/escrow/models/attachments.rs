//! An image or a document that a provider refuses does not spoil the conversation.

use escrow_testkit::{Reply, Server, Vendor, png, png_of};

use super::{error, turn};
use crate::world;

const CLAUDE: &str = "anthropic/claude-sonnet-5-5";

#[test]
fn an_image_that_is_too_large_is_never_sent() {
    let world = world(&[]);
    world.write("page.png", png_of(10, 9000));
    let claude = Server::playing(Vendor::Anthropic, [Reply::read("page.png"), Reply::done()]);
    assert!(
        turn(&world, &claude, CLAUDE, &["--attach", "page.png"])
            .exits(2)
            .says("9000 pixels")
            .requests
            .is_empty()
    );
    assert!(turn(&world, &claude, CLAUDE, &[]).error(0).contains("Make a smaller copy"));

    // Another model takes it, and then the conversation comes back.
    let openai = Server::playing(Vendor::OpenAi, [Reply::done()]);
    assert!(
        turn(&world, &openai, "openai/gpt-5.6", &["--attach", "page.png"]).requests[0]
            .text
            .contains("input_image")
    );
    let run = turn(&world, &claude, CLAUDE, &["--continue"]).ends("unchanged", None);
    assert!(run.requests[0].text.contains("An image is left out here"));
}

#[test]
fn old_images_make_way_when_there_are_too_many_large_ones() {
    let world = world(&[]);
    world.write("shot.png", png_of(2500, 10));
    let script = std::iter::repeat_n(Reply::read("shot.png"), 23).chain([Reply::done()]);
    let run = turn(&world, &Server::playing(Vendor::Anthropic, script), CLAUDE, &[])
        .ends("unchanged", None);
    let images: Vec<_> =
        run.requests[19..].iter().map(|it| it.text.matches("\"media_type\"").count()).collect();
    assert_eq!(images, [19, 20, 11, 12, 13]);
}

#[test]
fn a_refused_attachment_is_left_out_of_that_request_and_all_later_ones() {
    for (name, bytes, mark, refusal) in [
        ("shot.png", png(0), "image_url", error(400, "Could not process image")),
        (
            "shot.png",
            png(0),
            "image_url",
            error(404, "No endpoints found that support image input"),
        ),
        (
            "shot.png",
            png(0),
            "image_url",
            error(
                500,
                "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj",
            ),
        ),
        ("shot.png", png(0), "image_url", error(400, "messages[1].content must be a string")),
        (
            "spec.pdf",
            b"%PDF-1.4 broken".to_vec(),
            "file_data",
            error(400, "The PDF specified was not valid."),
        ),
    ] {
        let world = world(&[]);
        world.write(name, bytes);
        let server = Server::answering(move |_, request| {
            if request.text.contains(mark) { refusal.clone() } else { Reply::done() }
        });
        let run = turn(&world, &server, "compatible/m", &["--attach", name, "--retries", "0"])
            .ends("unchanged", None)
            .says("refused the");
        assert!(
            run.requests.len() == 2 && run.requests[1].text.contains("the provider refused it")
        );
        assert_eq!(
            turn(&world, &server, "compatible/m", &["--continue"])
                .ends("unchanged", None)
                .requests
                .len(),
            1
        );
        world
            .escrow(&["sessions", "show", run.end()["session"].as_str().unwrap()])
            .says("the provider refused the");
    }
    let run = world(&[]).run([error(400, "Could not process image")], &[]);
    assert_eq!(run.ends("failed", Some("provider_error")).requests.len(), 1);
}

#[test]
fn gemini_3_gets_each_image_inside_its_own_result() {
    let world = world(&[("a.txt", "a")]);
    world.write("shot.png", png(0));
    for (model, nested) in [("google/gemini-3.7-flash", true), ("google/gemini-2.5-flash", false)] {
        let calls =
            Reply::read("shot.png").and_call("read_file", serde_json::json!({"path": "a.txt"}));
        let run =
            turn(&world, &Server::playing(Vendor::Gemini, [calls, Reply::done()]), model, &[]);
        let parts = &run.requests[1].json()["contents"][2]["parts"];
        assert_eq!(parts[0]["functionResponse"]["parts"][0]["inlineData"].is_object(), nested);
        assert_eq!(parts[2]["inlineData"].is_object(), !nested);
    }
}
