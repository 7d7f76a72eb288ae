//! `escrow web` in Chromium. The steps are in `crates/web/page/browser`.

use std::net::TcpListener;

use crate::world;

fn passes(script: &str) {
    world(&[]).browse(env!("CARGO_BIN_EXE_escrow"), script).exits(0);
}

#[test]
fn a_vite_app_is_built_changed_held_fixed_and_restored() {
    passes("vite.test.js");
}

#[test]
fn chats_panes_and_settings_work_and_the_api_admits_only_its_page() {
    passes("page.test.js");
}

#[test]
fn a_generated_image_shows_in_the_chat_and_the_media_pane() {
    passes("media.test.js");
}

#[test]
fn a_busy_port_is_left_to_its_owner() {
    let owner = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = owner.local_addr().unwrap().port().to_string();
    world(&[]).escrow(&["web", "--no-open", "--port", &port]).exits(2).says("--port 0");
}
