//! `/jobs`: stops a background job, or opens its server for the browser.

use super::App;
use crate::dialog::{Dialog, Input, Item};

impl App {
    pub(super) fn show_jobs(&mut self) {
        if !self.is_free() {
            return;
        }
        let jobs: Vec<_> = self.conversation.iter().flat_map(|it| it.jobs()).collect();
        if jobs.is_empty() {
            return self.chat.note("No background job is running.");
        }
        let (mut items, mut choices) = (Vec::new(), Vec::new());
        for job in &jobs {
            for port in job.ports.iter().copied().map(Some).chain([None]) {
                let action = port.map_or(format!("Stop job {}", job.id), |port| {
                    format!("Open port {port} for your browser")
                });
                items.push(Item::new(action, job.command.clone()));
                choices.push((job.id, port));
            }
        }
        self.ask(Dialog::new("Background jobs", items, Input::Filter), move |app, picked| {
            match picked.among(&choices) {
                Some(&(job, Some(port))) => app.open_job(job, port),
                Some(&(job, None)) => {
                    app.conversation.iter().for_each(|it| it.stop_job(job));
                    app.chat.note(&format!("Stopped job {job}."));
                }
                None => {}
            }
        });
    }

    fn open_job(&mut self, job: u32, port: u16) {
        let Some(servers) = self.conversation.as_ref().and_then(|it| it.job_servers(job)) else {
            return self.chat.note(&format!("Job {job} is over."));
        };
        self.spawn(
            async move || escrow_apps::preview_job(servers, port).await,
            move |app, opened| match opened {
                Ok(url) => app.chat.note(&format!("Until job {job} ends, it is at {url}")),
                Err(error) => app.chat.error(&error),
            },
        );
    }
}
