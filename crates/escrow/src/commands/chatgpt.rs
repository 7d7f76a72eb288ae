//! `escrow auth login chatgpt` and `escrow auth logout chatgpt`.

use std::io::{self, BufRead, Read};

use escrow_agent::{Account, CHATGPT, CHATGPT_USAGE_URL, Callback};
use escrow_text::visible_line;
use serde_json::json;

use crate::context::{Context, block_on};
use crate::failure::{Exit, Failure, INTERRUPTED, OK};
use crate::output::{self, Style};
use crate::signals;

const MAX_PASTED_BYTES: u64 = 1 << 20;

pub(super) fn sign_in(context: &Context, account: Account, open: Option<fn(&str)>) -> Exit {
    let chatgpt = context.engine.chatgpt();
    let signed_in = block_on(async {
        let ending = tokio::spawn(signals::ending());
        let sign_in = chatgpt.sign_in(account).await?;
        // The signals are caught before anybody is told to wait.
        tokio::task::yield_now().await;
        let url = sign_in.url();
        context.answer(&json!({"open": url}), || format!("Continue with ChatGPT at\n\n{url}\n"))?;
        output::note(
            "If the browser is on another computer, it ends on a page that does not load. Paste that page's address here.",
        );
        open.into_iter().for_each(|open| open(url));
        let callback = sign_in.callback();
        std::thread::Builder::new().spawn(move || read_pasted(&callback))?;
        tokio::select! {
            signed_in = sign_in.finish() => Ok(signed_in?),
            _ = ending => Ok(None),
        }
    })?;
    let Some(signed_in) = signed_in else {
        output::note("The sign-in was interrupted. `escrow auth` shows where it stands.");
        return Ok(INTERRUPTED);
    };
    let model = chatgpt.first_model();
    let answer = json!({"logged_in": CHATGPT, "account": signed_in.email, "model": model});
    context.report(&answer, || {
        let mut lines = vec![format!("Signed in{}.", as_whom(signed_in.email.as_deref()))];
        lines.extend(model.map(|model| {
            format!(
                "Use your ChatGPT plan with -m {model}; `escrow models {CHATGPT}` lists its models."
            )
        }));
        lines.push(format!("Manage usage at {CHATGPT_USAGE_URL}"));
        lines.join("\n")
    });
    Ok(OK)
}

/// The end of the input cancels nothing, since the browser may still come back by itself.
fn read_pasted(callback: &Callback) {
    let lines = io::stdin().lock().take(MAX_PASTED_BYTES).lines().map_while(Result::ok);
    for line in lines.filter(|line| !line.trim().is_empty()) {
        match callback.paste(&line) {
            Ok(()) => return,
            Err(error) => Style::Yellow.note(&format!("escrow: {error}")),
        }
    }
}

pub(super) fn sign_out(context: &Context) -> Exit {
    let signed_out = block_on(async { Ok(context.engine.chatgpt().sign_out().await?) })?;
    let signed_out = signed_out.ok_or_else(|| {
        Failure::Failed(
            "you are not signed in with ChatGPT; `escrow auth list` shows what is stored".into(),
        )
    })?;
    let answer = json!({"removed": CHATGPT, "revoked": signed_out.warning.is_none()});
    context.report(&answer, || "Signed out of ChatGPT.".into());
    signed_out.warning.iter().for_each(|warning| Style::Yellow.note(warning));
    Ok(OK)
}

pub(super) fn as_whom(email: Option<&str>) -> String {
    email.map(|email| format!(" as {}", visible_line(email))).unwrap_or_default()
}
