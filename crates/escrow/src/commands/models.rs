//! `escrow models`.

use clap::Args;
use escrow_agent::CHATGPT;
use escrow_model::{CATALOG_URL, ModelInfo};
use serde::Serialize;

use crate::context::{Context, block_on};
use crate::failure::{Exit, OK};
use crate::output::Style;

#[derive(Args)]
pub(crate) struct Models {
    /// List only the models with this in their name
    filter: Option<String>,
    /// First download today's catalog from models.dev, or from a copy at URL
    #[arg(long, value_name = "URL", num_args = 0..=1, require_equals = true, default_missing_value = CATALOG_URL)]
    refresh: Option<String>,
}

#[derive(Serialize)]
struct Row<'a> {
    model: &'a str,
    #[serde(flatten)]
    info: ModelInfo,
}

impl Models {
    pub(super) fn run(self, context: &Context) -> Exit {
        if let Some(url) = &self.refresh {
            block_on(async { Ok(context.engine.refresh_catalog(url).await?) })?;
        }
        let catalog = context.engine.catalog();
        let filter = self.filter.unwrap_or_default().to_lowercase();
        let plan = context.engine.chatgpt().known_models();
        let plan: Vec<String> = plan.iter().map(|it| format!("{CHATGPT}/{}", it.name)).collect();
        let mut all = catalog.list();
        all.retain(|(name, _)| !plan.iter().any(|it| it == name));
        all.extend(plan.iter().map(|name| (name.as_str(), catalog.lookup(name))));
        let listed = all.into_iter().filter(|(name, _)| name.to_lowercase().contains(&filter));
        let rows: Vec<Row<'_>> = listed.map(|(model, info)| Row { model, info }).collect();
        let width = rows.iter().map(|row| row.model.len()).max().unwrap_or_default();
        if !context.json && !rows.is_empty() {
            Style::Bold.say(&format!(
                "{:<width$}  {:>8}  {:>8}  {:>17}  abilities",
                "model", "window", "output", "$ per M, in / out"
            ))?;
        }
        context.list(
            &rows,
            "No model in the catalog matches. A model that it lacks works all the same.",
            |Row { model, info }| {
                let [window, output] = [info.context, info.max_output]
                    .map(|tokens| tokens.map_or("unknown".into(), |tokens| tokens.to_string()));
                let price = info.price.as_ref().map_or("unknown".into(), |price| {
                    format!("{} / {}", price.input, price.output)
                });
                let abilities = [
                    (info.tools, "tools"),
                    (info.reasoning == Some(true), "reasons"),
                    (info.image_input, "sees"),
                    (info.image_output, "draws"),
                ];
                let abilities: Vec<&str> =
                    abilities.into_iter().filter_map(|(able, name)| able.then_some(name)).collect();
                format!(
                    "{model:<width$}  {window:>8}  {output:>8}  {price:>17}  {}",
                    abilities.join(", ")
                )
            },
        )?;
        Style::Dim.note(&format!(
            "From models.dev, {}. `escrow models --refresh` updates it.",
            catalog.date()
        ));
        Ok(OK)
    }
}
