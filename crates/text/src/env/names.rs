//! Which files are env files.

pub(crate) const TEMPLATES: [&str; 7] =
    ["example", "sample", "template", "tmpl", "tpl", "dist", "schema"];
const SOURCE: [&str; 10] = ["js", "mjs", "cjs", "ts", "mts", "py", "rs", "go", "md", "json"];

/// Whether a file name (not a path) is that of an env file with real values: `.env`, `.env.local`,
/// `prod.env`, `.envrc`, `.dev.vars` and their backups, but not `.env.example` and the like.
pub fn is_env_file(name: &str) -> bool {
    let name = name.trim_end_matches('~').to_ascii_lowercase();
    let extends = |stem: &&str| {
        let rest = name.strip_prefix(stem);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-', '_']))
    };
    ([".env", ".envrc", ".flaskenv", ".dev.vars"].iter().any(extends) || name.ends_with(".env"))
        && !name.split(['.', '-', '_']).any(|part| TEMPLATES.contains(&part))
        && !name.rsplit('.').next().is_some_and(|extension| SOURCE.contains(&extension))
}
