//! Paths that steer later turns or run outside the sandbox. Names match at any depth, in any case.

/// Everything beneath a folder of this name.
const FOLDERS: &[&str] = &[
    ".agents",
    ".cargo",
    ".circleci",
    ".claude",
    ".codex",
    ".cursor",
    ".devcontainer",
    ".escrow",
    ".gemini",
    ".git",
    ".githooks",
    ".husky",
    ".idea",
    ".mise",
    ".mvn",
    ".opencode",
    ".pi",
    ".vscode",
    ".windsurf",
    ".yarn",
    ".zed",
];

const NAMES: &[&str] = &[
    // Rules and agents.
    "agents.md",
    "agents.override.md",
    "ai_rules.md",
    "claude.md",
    "claude.local.md",
    "gemini.md",
    "skill.md",
    ".cursorrules",
    ".windsurfrules",
    "copilot-instructions.md",
    ".mcp.json",
    ".claude.json",
    "opencode.json",
    // Git.
    ".gitmodules",
    ".gitattributes",
    ".gitconfig",
    ".pre-commit-config.yaml",
    ".pre-commit-config.yml",
    // Entering the folder.
    ".envrc",
    "mise.toml",
    ".mise.toml",
    "mise.local.toml",
    ".mise.local.toml",
    ".ripgreprc",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".zlogin",
    "config.fish",
    // Editors.
    ".nvim.lua",
    ".nvimrc",
    ".exrc",
    ".vimrc",
    ".dir-locals.el",
    "pyrightconfig.json",
    "rust-analyzer.toml",
    // Package managers.
    ".npmrc",
    ".pnpmfile.cjs",
    ".pnpmfile.mjs",
    "bunfig.toml",
    ".bazelrc",
    "pip.conf",
    "uv.toml",
    "gradlew",
    "gradlew.bat",
    "gradle-wrapper.jar",
    "gradle-wrapper.properties",
    "mvnw",
    "mvnw.cmd",
    // CI.
    ".gitlab-ci.yml",
];

const PREFIXES: &[&str] = &[
    ".yarnrc",
    ".pnp.",
    "rust-toolchain",
    "lefthook.",
    "lefthook-local.",
    ".lefthook",
    ".devcontainer",
];

const FOLDER_PAIRS: &[[&str; 2]] = &[
    [".github", "workflows"],
    [".github", "actions"],
    [".gitea", "workflows"],
    [".forgejo", "workflows"],
];

/// The scripts that npm, pnpm and yarn run by themselves during an install.
const LIFECYCLE_SCRIPTS: &[&str] = &[
    "preinstall",
    "install",
    "postinstall",
    "prepublish",
    "preprepare",
    "prepare",
    "postprepare",
    "dependencies",
    "pnpm:devPreinstall",
];

/// Whether a change to this project-relative path always needs a person's yes.
pub fn is_protected(path: &str) -> bool {
    let path = path.to_lowercase();
    let parts: Vec<&str> = path.split('/').collect();
    let name = parts.last().copied().unwrap_or_default();
    // A file or link named `.github` could stand in for the folder.
    name == ".github"
        || parts.iter().any(|part| FOLDERS.contains(part))
        || parts.windows(2).any(|pair| FOLDER_PAIRS.iter().any(|known| known == pair))
        || NAMES.contains(&name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || name.ends_with(".code-workspace")
        || escrow_text::env::is_env_file(name)
}

/// Whether a file of this name can hold something that runs at install time.
pub fn may_run_at_install(name: &str) -> bool {
    ["build.rs", "setup.py", "binding.gyp", "package.json", "Cargo.toml", "pyproject.toml"]
        .contains(&name)
}

/// Whether changing such a file from `before` to `after` changes what runs at install time.
pub fn changes_install(name: &str, before: Option<&str>, after: Option<&str>) -> bool {
    let Some(after) = after else { return false };
    let hooks = match name {
        "package.json" => npm_hooks,
        "Cargo.toml" => |text: &str| toml_fields(text, &[["package", "build"]]),
        "pyproject.toml" => |text: &str| {
            toml_fields(
                text,
                &[["build-system", "build-backend"], ["build-system", "backend-path"]],
            )
        },
        _ => return true,
    };
    // What cannot be parsed cannot be shown to be harmless.
    hooks(after).is_none_or(|after| after != before.and_then(hooks).unwrap_or_default())
}

fn npm_hooks(text: &str) -> Option<Vec<String>> {
    let manifest: serde_json::Value = serde_json::from_str(text).ok()?;
    let hook =
        |name: &&str| manifest.get("scripts")?.get(name).map(|script| format!("{name}={script}"));
    Some(LIFECYCLE_SCRIPTS.iter().filter_map(hook).collect())
}

fn toml_fields(text: &str, fields: &[[&str; 2]]) -> Option<Vec<String>> {
    let manifest: toml::Table = text.parse().ok()?;
    Some(
        fields
            .iter()
            .filter_map(|[table, key]| Some(format!("{key}={:?}", manifest.get(*table)?.get(key)?)))
            .collect(),
    )
}
