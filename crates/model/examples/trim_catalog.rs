//! Makes the built-in snapshot from models.dev's `api.json`:
//!
//! `cargo run -p escrow-model --example trim_catalog -- api.json 2026-08-23 crates/model/data/catalog.tsv`

use escrow_model::{Catalog, Providers};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input, date, output] = arguments.as_slice() else {
        return Err("usage: trim_catalog API_JSON YYYY-MM-DD OUTPUT".into());
    };
    let catalog = Catalog::from_models_dev(&std::fs::read(input)?, date, &Providers::new())?;
    Ok(std::fs::write(output, catalog.text())?)
}
