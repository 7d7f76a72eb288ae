//! The first run: a provider, its key or sign-in, a model, and trust. Each step is skipped if it is settled.

use escrow_agent::{CHATGPT, Error, Options, Provider};
use escrow_model::{LocalServer, ModelInfo, PRESETS};

use super::App;
use crate::dialog::{Dialog, Input, Item, Picked};
use crate::text::{ACCENT, compact};

impl App {
    pub(super) fn find_model(&mut self) {
        let (engine, project, options) =
            (self.engine.clone(), self.project.clone(), self.options.clone());
        self.spawn(
            async move || engine.model_name(Some(&project), &options).await,
            |app, found| {
                match found {
                    Err(Error::NoModel(_)) => return app.choose_provider(),
                    Ok(model) => app.status.model = Some(model),
                    // A waiting prompt is about to fail with the same words.
                    Err(_) if !app.queue.is_empty() => {}
                    Err(error @ Error::Advised { .. }) => drop(app.or_report(Err::<(), _>(error))),
                    Err(error) => app.chat.error(&format!("{error}. /login sets up a provider.")),
                }
                app.finish_setup();
            },
        );
    }

    fn finish_setup(&mut self) {
        if self.is_set_up
            || self.options.trust
            || self.project.trust().is_trusted().unwrap_or(false)
        {
            self.is_set_up = true;
            self.go_on();
        } else {
            self.ask_trust();
        }
    }

    pub(super) fn ask_trust(&mut self) {
        let files = self.or_report(self.project.trust().steering_files()).unwrap_or_default();
        let mut words = format!(
            "{}\n\nEither way, commands run in a sandbox and changes are staged. In a trusted project, its rules steer the model and remembered grants apply.",
            escrow_text::visible_line(&self.project.root().to_string_lossy())
        );
        if !files.is_empty() {
            words += &format!(
                "\nThese files would have authority: {}",
                escrow_text::visible_line(&files.join(", "))
            );
        }
        let items = vec![
            Item::keyed('y', "Yes, I know where its files come from"),
            Item::keyed('n', "Not now"),
        ];
        let dialog = Dialog::new("Trust this project?", items, Input::None).explained(&words);
        self.ask(dialog.guarded(ACCENT), |app, picked| {
            if matches!(picked, Picked::Item(0))
                && app.or_report(app.project.trust().approve()).is_some()
            {
                app.chat.note("This project is trusted. `escrow trust --revoke` takes that back.");
            }
            app.completion.forget();
            app.is_set_up = true;
        });
    }

    pub(super) fn choose_provider(&mut self) {
        let mut providers = self.or_report(self.engine.providers()).unwrap_or_default();
        // It needs no key, so it is shown without scrolling. Enter alone still picks the first.
        if let Some(at) = providers.iter().position(|provider| provider.signs_in) {
            providers.get_mut(1..=at).into_iter().for_each(|moved| moved.rotate_right(1));
        }
        let item = |provider: &Provider| {
            let hint = match &provider.variable {
                _ if provider.key_command => "key from a command".into(),
                _ if provider.signs_in && provider.stored => "signed in".into(),
                _ if provider.signs_in => "Continue with ChatGPT, and use your plan".into(),
                Some(variable) => format!("key in {variable}"),
                None if provider.stored => "key stored".into(),
                None if provider.needs_key => "needs a key".into(),
                None if provider.name == "compatible" => "any Chat Completions server".into(),
                None => "your own server".into(),
            };
            Item::new(&provider.name, hint)
        };
        let dialog =
            Dialog::new("Pick a provider", providers.iter().map(item).collect(), Input::Filter)
                .explained("No key at hand? `escrow demo` needs none.");
        self.ask(dialog, move |app, picked| match picked.among(&providers) {
            Some(provider) if provider.signs_in && !provider.key_command => {
                app.offer_chatgpt(provider);
            }
            Some(provider) => app.ask_address(provider.clone()),
            None => app.is_leaving |= !app.is_set_up,
        });
    }

    /// Where a provider's server is, unless the user must say.
    fn addresses_of(&self, provider: &str) -> Vec<String> {
        let profile = self.project.profile();
        let configured =
            profile.config().providers.get(provider).and_then(|own| own.base_url.clone());
        let preset = PRESETS.iter().find(|preset| preset.name == provider);
        let usual = preset
            .map(|preset| preset.addresses(&|name| profile.env().get(name).map(str::to_owned)));
        configured.map(|address| vec![address]).or(usual).unwrap_or_default()
    }

    fn ask_address(&mut self, provider: Provider) {
        if !self.addresses_of(&provider.name).is_empty() {
            return self.ask_key(provider, None);
        }
        let dialog = Dialog::new("The server's address", Vec::new(), Input::Text)
            .explained("Up to and including the version, such as http://127.0.0.1:8080/v1");
        self.ask(dialog, |app, picked| match picked {
            Picked::Text(url) if url.starts_with("http://") || url.starts_with("https://") => {
                app.ask_key(provider, Some(url));
            }
            Picked::Text(_) => {
                app.chat.error(&"An address starts with http:// or https://.");
                app.ask_address(provider);
            }
            _ => app.choose_provider(),
        });
    }

    fn ask_key(&mut self, provider: Provider, address: Option<String>) {
        if provider.variable.is_some()
            || provider.key_command
            || !(provider.needs_key || address.is_some())
        {
            return self.ask_model(provider, address);
        }
        let can_skip = provider.stored || !provider.needs_key;
        let words = match (provider.stored, can_skip) {
            (true, _) => "Enter alone keeps the stored one.",
            (_, true) => "Enter alone goes on without one.",
            _ if provider.name == "vertex" => {
                "A token lasts an hour. To have it renewed, set key_command under [providers.vertex] in config.toml."
            }
            _ => "It is stored encrypted. No command and no model can read it.",
        };
        let dialog =
            Dialog::new(format!("Paste your key for {}", provider.name), Vec::new(), Input::Secret);
        self.ask(dialog.explained(words), move |app, picked| match picked {
            Picked::Text(key) if key.is_empty() && can_skip => app.ask_model(provider, address),
            Picked::Text(key) => match app.or_report(app.engine.set_key(&provider.name, &key)) {
                Some(()) => app.ask_model(provider, address),
                None => app.ask_key(provider, address),
            },
            _ => app.choose_provider(),
        });
    }

    fn ask_model(&mut self, provider: Provider, address: Option<String>) {
        let mut own =
            address.clone().map_or_else(|| self.addresses_of(&provider.name), |it| vec![it]);
        own.retain(|_| !provider.needs_key);
        let (asked, name) = (own.first().cloned(), provider.name.clone());
        let served = async move || {
            for base_url in own {
                let models = LocalServer { provider: name.clone(), base_url }.models().await;
                if !models.is_empty() {
                    return models;
                }
            }
            Vec::new()
        };
        self.spawn(served, move |app, served| {
            let prefix = format!("{}/", provider.name);
            let catalog = app.engine.catalog();
            let mut names: Vec<String> =
                provider.default_model.map(str::to_owned).into_iter().chain(served).collect();
            let listed =
                catalog.list().into_iter().filter(|(_, info)| info.tools && provider.needs_key);
            let listed = listed.filter_map(|(name, _)| name.strip_prefix(&prefix));
            names.extend(
                listed.filter(|name| Some(*name) != provider.default_model).map(str::to_owned),
            );
            let item = |name: &String| {
                Item::new(name, describe(&catalog.lookup(&format!("{prefix}{name}"))))
            };
            let title = if names.is_empty() {
                "The model's name"
            } else {
                "Pick a model, or type its name"
            };
            let mut dialog =
                Dialog::new(title, names.iter().map(item).collect(), Input::FilterOrText);
            if let Some(url) = asked.filter(|_| names.is_empty()) {
                dialog = dialog.explained(&format!(
                    "{url} listed no model. If that server is not running, start it first."
                ));
            }
            app.ask(dialog, move |app, picked| match picked.or_typed(&names) {
                Some(name) => app.use_model(prefix + &name, address, Keep::Always),
                None => app.choose_provider(),
            });
        });
    }

    /// The plan has no price per token, so a model shows OpenAI's name for it instead.
    pub(super) fn ask_plan_model(&mut self) {
        let chatgpt = self.engine.chatgpt().clone();
        self.spawn(
            async move || chatgpt.models().await,
            |app, models| {
                let items = models.iter().map(|it| Item::new(&it.name, &it.label)).collect();
                let names: Vec<String> = models.into_iter().map(|model| model.name).collect();
                let mut dialog =
                    Dialog::new("Pick a model, or type its name", items, Input::FilterOrText);
                if names.is_empty() {
                    dialog = dialog.explained("Your plan's models could not be listed.");
                }
                app.ask(dialog, move |app, picked| match picked.or_typed(&names) {
                    Some(name) => app.use_model(format!("{CHATGPT}/{name}"), None, Keep::Always),
                    None => app.choose_provider(),
                });
            },
        );
    }

    pub(super) fn choose_model(&mut self, name: &str) {
        if !name.is_empty() {
            return self.use_model(name.to_owned(), None, Keep::ThisRun);
        }
        let providers = self.or_report(self.engine.providers()).unwrap_or_default();
        let has_key = |model: &str| {
            let named = providers.iter().find(|it| model.split('/').next() == Some(&it.name));
            named.is_some_and(|provider| provider.has_credentials() && !provider.signs_in)
        };
        let (catalog, current) = (self.engine.catalog(), self.status.model.as_deref());
        let plan = self.engine.chatgpt().known_models();
        let plan: Vec<String> = plan.iter().map(|it| format!("{CHATGPT}/{}", it.name)).collect();
        let listed = catalog.list().into_iter().map(|(name, _)| name).filter(|name| has_key(name));
        let usable =
            plan.iter().map(String::as_str).chain(listed).filter(|name| Some(*name) != current);
        let names: Vec<String> = current.into_iter().chain(usable).map(str::to_owned).collect();
        let items =
            names.iter().map(|name| Item::new(name, describe(&catalog.lookup(name)))).collect();
        let dialog =
            Dialog::new("Pick a model, or type PROVIDER/MODEL", items, Input::FilterOrText)
                .explained("For this run. /login adds a provider, and saves the choice.");
        self.ask(dialog, move |app, picked| {
            if let Some(name) = picked.or_typed(&names) {
                app.use_model(name, None, Keep::ThisRun);
            }
        });
    }

    fn use_model(&mut self, model: String, address: Option<String>, keep: Keep) {
        let mut options = Options { model: self.status.model.clone(), ..self.options.clone() };
        options.set_model(model.clone());
        options.base_url = address.clone().or(options.base_url);
        let (engine, project) = (self.engine.clone(), self.project.clone());
        self.spawn(
            async move || (engine.model_name(Some(&project), &options).await, options),
            move |app, (found, options)| {
                match app.or_report(found) {
                    None if app.is_set_up => return,
                    None => return app.choose_provider(),
                    found => (app.status.model, app.options) = (found, options),
                }
                let saved = keep == Keep::Always
                    && app
                        .or_report(app.project.profile().save_model(&model, address.as_deref()))
                        .is_some();
                let how_long = if saved { "saved in config.toml" } else { "for this run" };
                app.chat.note(&format!("The model is {model}, {how_long}."));
                app.finish_setup();
            },
        );
    }
}

#[derive(PartialEq)]
enum Keep {
    ThisRun,
    Always,
}

fn describe(info: &ModelInfo) -> String {
    let window =
        info.context.map(|tokens| format!("{} tokens", compact(tokens.into()).replace(".0", "")));
    let price = info
        .price
        .as_ref()
        .map(|price| format!("${} in, ${} out per M", price.input, price.output));
    window.into_iter().chain(price).collect::<Vec<_>>().join(" · ")
}
