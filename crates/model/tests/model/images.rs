//! Generated images.

use base64::prelude::{BASE64_STANDARD, Engine};
use escrow_model::Protocol::{self, Chat, Gemini, Responses};
use escrow_model::{CancellationToken, GeneratedImage, ImageError, limits};
use serde_json::{Value, json};

use crate::server::{Server, http};
use crate::streams::*;

fn picture() -> Vec<u8> {
    (0..=255).cycle().take(40_000).collect()
}

fn stream(protocol: Protocol, images: &[&str]) -> String {
    let each =
        |shape: &dyn Fn(&str) -> Value| images.iter().map(|data| shape(data)).collect::<Value>();
    match protocol {
        Chat => sse(&[
            delta(
                json!({"images": each(&|data| json!({"image_url": {"url": format!("data:image/png;base64,{data}")}}))}),
            ),
            finish("stop"),
        ]),
        Gemini => {
            let parts =
                each(&|data| json!({"inlineData": {"mimeType": "image/png", "data": data}}));
            sse(&[json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]})])
        }
        _ => {
            let items = each(
                &|data| json!({"type": "image_generation_call", "output_format": "png", "result": data}),
            );
            let done = |(index, item)| json!({"type": "response.output_item.done", "output_index": index, "item": item});
            let events: Vec<_> = items.as_array().unwrap().iter().enumerate().map(done).collect();
            sse(&events)
                + &sse(&[json!({"type": "response.completed", "response": {"output": items}})])
        }
    }
}

#[test]
fn an_image_arrives_once_and_stays_out_of_the_message() {
    let data = BASE64_STANDARD.encode(picture());
    for protocol in [Chat, Responses, Gemini] {
        // Some JSON writers escape these.
        let body = stream(protocol, &[&data]).replace('/', "\\/").replace('=', "\\u003d");
        let mut response = safe(decode(protocol, body));
        assert!(serde_json::to_string(&response.message()).unwrap().len() < 200);
        assert_eq!(
            response.take_images(),
            [Ok(GeneratedImage { bytes: picture(), mime: "image/png".into(), name: None })]
        );
    }
}

#[test]
fn a_bad_image_fails_alone() {
    for protocol in [Chat, Responses, Gemini] {
        let images =
            safe(decode(protocol, stream(protocol, &["not base64!", "aGk="]))).take_images();
        assert!(
            matches!(&images[..], [Err(ImageError::Unreadable), Ok(image)] if image.bytes == b"hi")
        );
    }
}

#[test]
fn size_and_count_are_bounded() {
    let huge = stream(Gemini, &["HUGE", "aGk="])
        .replace("HUGE", &"AAAA".repeat(limits::IMAGE_BYTES / 3 + 1));
    assert!(matches!(
        &safe(decode(Gemini, huge)).take_images()[..],
        [Err(ImageError::TooLarge), Ok(_)]
    ));
    let images = safe(decode(Gemini, stream(Gemini, &["aGk="; 100]))).take_images();
    assert_eq!(
        (images.iter().flatten().count(), images.last()),
        (limits::IMAGES, Some(&Err(ImageError::TooMany)))
    );
}

#[tokio::test]
async fn each_kind_of_image_model_is_asked_in_its_own_way() {
    let whole = json!({"data": [{"b64_json": "aGk="}]}).to_string();
    for (model, reply, sign) in [
        (
            "google/gemini-3-pro-image",
            stream(Gemini, &["aGk="]),
            r#""responseModalities":["TEXT","IMAGE"]"#,
        ),
        (
            "openrouter/google/gemini-3-pro-image",
            stream(Chat, &["aGk="]),
            r#""modalities":["image","text"]"#,
        ),
        ("openai/gpt-5.6", stream(Responses, &["aGk="]), r#"{"type":"image_generation"}"#),
        ("openai/gpt-image-2", whole.clone(), "POST /v1/images/generations "),
        ("xai/grok-imagine-image", whole.clone(), r#""response_format":"b64_json""#),
    ] {
        let server =
            Server::start(vec![http(200, "", &reply), http(200, "", &reply[..reply.len() - 3])])
                .await;
        let (client, cancel) = (server.client(model), CancellationToken::new());
        let images = safe(client.generate_image("a red fox", &cancel).await).take_images();
        assert!(matches!(&images[..], [Ok(image)] if image.bytes == b"hi"), "{model}");
        assert!(
            server.requests()[0].contains(sign) && server.requests()[0].contains("a red fox"),
            "{model}"
        );
        withheld(client.generate_image("cut short", &cancel).await);
    }
}
