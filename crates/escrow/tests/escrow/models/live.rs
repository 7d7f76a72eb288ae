//! The checks of `escrow doctor --model`, against real providers. They cost money, so they run only when asked for.

use escrow_model::PRESETS;
use escrow_testkit::{Run, tool_command};

use crate::world;

#[test]
#[ignore = "calls real providers: run `ESCROW_LIVE=1 scripts/test` with a key, or with ESCROW_MODEL"]
fn every_check_holds_for_each_model_that_has_a_key() {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    assert_eq!(
        variable("ESCROW_LIVE").as_deref(),
        Some("1"),
        "set ESCROW_LIVE=1 to call real providers"
    );
    let with_keys =
        PRESETS.iter().filter(|preset| preset.key_variables().any(|name| variable(name).is_some()));
    let defaults =
        with_keys.filter_map(|preset| Some(format!("{}/{}", preset.name, preset.default_model?)));
    let (models, base_url) = match variable("ESCROW_MODEL") {
        Some(model) => (vec![model], variable("ESCROW_BASE_URL")),
        None => (defaults.collect(), None),
    };
    assert!(!models.is_empty(), "set a provider's key, such as ANTHROPIC_API_KEY, or ESCROW_MODEL");

    let (world, mut failures) = (world(&[]), Vec::new());
    for model in models {
        let mut command = tool_command(world.command().get_program());
        command.current_dir(world.project()).env("ESCROW_HOME", world.escrow_home());
        command.envs(variable("ESCROW_API_KEY").map(|key| ("ESCROW_API_KEY", key)));
        command
            .args(["doctor", "--model", &model])
            .args(base_url.iter().flat_map(|url| ["--base-url", url]));
        let run = Run::of(command.output().unwrap());
        if run.code != 0 {
            failures.push(format!("{model}:\n{}{}", run.stdout, run.stderr));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
