//! Signing in with ChatGPT, and out again.

use escrow_agent::{Account, CHATGPT_USAGE_URL, Callback, Provider, SignIn, SignedIn};
use escrow_text::visible_line;

use super::App;
use crate::dialog::{Dialog, Input, Item, Picked};
use crate::text::{ACCENT, line};

const WAITING: &str = "Continue with ChatGPT in your browser";

#[derive(Clone, Copy)]
enum Step {
    PickModel,
    SignIn(Account),
    SignOut,
}

impl App {
    pub(super) fn offer_chatgpt(&mut self, provider: &Provider) {
        let other = ("Use another account", Step::SignIn(Account::New));
        let (title, choices) = match (provider.stored, &provider.account) {
            (false, None) => return self.sign_in(Account::Saved),
            (false, Some(_)) => (
                "Use your ChatGPT plan",
                vec![("Continue with ChatGPT", Step::SignIn(Account::Saved)), other],
            ),
            (true, _) => (
                "Signed in with ChatGPT",
                vec![("Pick a model", Step::PickModel), other, ("Sign out", Step::SignOut)],
            ),
        };
        let items = choices.iter().map(|(label, _)| Item::new(*label, "")).collect();
        let account = visible_line(provider.account.as_deref().unwrap_or_default());
        let words = format!("{account}\nManage usage: {CHATGPT_USAGE_URL}");
        let dialog = Dialog::new(title, items, Input::None).explained(words.trim_start());
        self.ask(dialog, move |app, picked| match picked.among(&choices) {
            Some((_, Step::PickModel)) => app.ask_plan_model(),
            Some((_, Step::SignIn(account))) => app.sign_in(*account),
            Some((_, Step::SignOut)) => app.sign_out(),
            None => app.choose_provider(),
        });
    }

    fn sign_in(&mut self, account: Account) {
        let chatgpt = self.engine.chatgpt().clone();
        self.spawn(
            async move || chatgpt.sign_in(account).await,
            |app, begun| match app.or_report(begun) {
                Some(sign_in) => app.wait_for_browser(sign_in),
                None => app.choose_provider(),
            },
        );
    }

    fn wait_for_browser(&mut self, sign_in: SignIn) {
        // The rows have no margin, so that the address can be copied in one piece.
        let rows = sign_in.url().as_bytes().chunks(self.size.width.max(1));
        self.chat.block(rows.map(|row| line(String::from_utf8_lossy(row), ACCENT)).collect());
        (self.open_browser)(sign_in.url());
        self.ask_for_address(sign_in.callback());
        self.spawn(
            async move || sign_in.finish().await,
            |app, finished| {
                app.dialogs.retain(|asking| asking.dialog.title() != WAITING);
                match app.or_report(finished).flatten() {
                    Some(signed_in) => app.welcome(&signed_in),
                    None => app.choose_provider(),
                }
            },
        );
    }

    fn ask_for_address(&mut self, callback: Callback) {
        let dialog = Dialog::new(WAITING, Vec::new(), Input::Text).explained(
            "If none has opened, use the address above. A browser on another computer ends on a page that does not load: paste that page's address here.",
        );
        self.ask(dialog, |app, picked| match picked {
            Picked::Text(address) if address.is_empty() => app.ask_for_address(callback),
            Picked::Text(address) => {
                if app.or_report(callback.paste(&address)).is_none() {
                    app.ask_for_address(callback);
                }
            }
            _ => callback.cancel(),
        });
    }

    fn welcome(&mut self, signed_in: &SignedIn) {
        let email = signed_in.email.as_deref().map(visible_line);
        let whom = email.map(|email| format!(" as {email}")).unwrap_or_default();
        self.chat.note(&format!("Signed in with ChatGPT{whom}."));
        if !signed_in.is_first {
            return self.ask_plan_model();
        }
        let words = format!(
            "Eligible usage in Escrow uses your ChatGPT plan.\nManage usage: {CHATGPT_USAGE_URL}"
        );
        let dialog = Dialog::new(
            "You're using your ChatGPT plan",
            vec![Item::new("Got it", "")],
            Input::None,
        );
        self.ask(dialog.explained(&words), |app, _| app.ask_plan_model());
    }

    fn sign_out(&mut self) {
        let chatgpt = self.engine.chatgpt().clone();
        self.spawn(
            async move || chatgpt.sign_out().await,
            |app, signed_out| {
                if let Some(signed_out) = app.or_report(signed_out) {
                    app.chat.note("Signed out of ChatGPT.");
                    signed_out.and_then(|it| it.warning).iter().for_each(|it| app.chat.warn(it));
                }
                app.choose_provider();
            },
        );
    }
}
