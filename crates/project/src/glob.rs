//! Globs, as the configuration and the search tools take them.

use globset::{GlobBuilder, GlobMatcher};

/// A glob as people write them: one without a slash matches a name at any depth.
pub fn glob(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    let pattern = pattern.trim_start_matches("./");
    let anchored = if pattern.contains('/') { pattern.to_owned() } else { format!("**/{pattern}") };
    Ok(GlobBuilder::new(&anchored).literal_separator(true).build()?.compile_matcher())
}
