//! Supabase edge functions: which ones a change touches, and deploying them.

use escrow_text::Remedy;
use std::collections::BTreeSet;

use escrow_policy::Effect;
use escrow_services::supabase::Function;
use escrow_stage::{Kind, RelPath, Stage};

use crate::Publisher;
use crate::error::{Error, Result};
use crate::leaks::SecretScanner;
use crate::links::ServiceLink;

pub(crate) const FOLDER: &str = "supabase/functions";
/// How the description of a deployment of functions begins.
pub(crate) const DETAIL_START: &str = "edge functions: ";
const MAX_BYTES: u64 = 20 << 20;

impl Publisher {
    /// Deploys these edge functions as they are in the project, or all if none is named. Gives their names.
    pub async fn deploy_functions(&self, names: &[String]) -> Result<Vec<String>> {
        let (supabase, project) =
            self.hosted_supabase("copy them to volumes/functions on its server")?;
        let functions = self.project.look(|view| {
            let (all, files) = (all_in(view), files_in(view)?);
            if let Some(unknown) = names.iter().find(|name| !all.contains(*name)) {
                return Err(Error::NotFound(format!(
                    "there is no {FOLDER}/{unknown}/index.ts. Nothing was deployed"
                )));
            }
            let wanted = all.iter().filter(|name| names.is_empty() || names.contains(name));
            wanted.map(|name| read(view, &files, name)).collect::<Result<Vec<_>>>()
        })??;
        if functions.is_empty() {
            return Err(Error::NotFound(format!("there is no {FOLDER}/NAME/index.ts to deploy")));
        }
        let secrets = SecretScanner::of(self)?;
        for (path, bytes) in functions.iter().flat_map(|it| &it.files) {
            secrets.check(path, bytes).map_err(|found| {
                Error::SecretFound(format!(
                    "{found}. Nothing was deployed; keep it among the project's secrets on Supabase"
                ))
            })?;
        }
        self.permit(vec![deploy_effect(&project, functions.iter().map(|it| it.name.as_str()))])?;
        let mut done: Vec<String> = Vec::new();
        for function in functions {
            supabase.deploy(&project.id, &function).await.map_err(|error| {
                let before = if done.is_empty() { "nothing".into() } else { done.join(", ") };
                Error::context(
                    format!("{} was not deployed: {error}. Before it, {before} was", function.name),
                    error.into(),
                )
                .with(Remedy::DeployFunctions)
            })?;
            done.push(function.name);
        }
        Ok(done)
    }
}

/// Returns the effect of deploying the functions `names` to `project`.
pub(crate) fn deploy_effect<'a>(
    project: &ServiceLink,
    names: impl Iterator<Item = &'a str>,
) -> Effect {
    let detail = format!("{DETAIL_START}{}", names.collect::<Vec<_>>().join(", "));
    Effect::Deploy { target: crate::supabase::name_of(project), detail }
}

/// The functions that a change to `paths` touches. What is in no function's folder may be used by all.
pub(crate) fn touched<'a>(view: &Stage, paths: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    let owners: BTreeSet<_> =
        paths.filter(|path| !path.ends_with(".md")).filter_map(owner).collect();
    if owners.is_empty() {
        return BTreeSet::new();
    }
    let mut all = all_in(view);
    all.retain(|name| owners.contains(&None) || owners.contains(&Some(name)));
    all
}

/// For a source file of the functions: whose it is, or `None` if they share it.
fn owner(path: &str) -> Option<Option<&str>> {
    let inside = path.strip_prefix(FOLDER)?.strip_prefix('/')?;
    let name = inside.rsplit('/').next()?;
    if name.starts_with('.') && name != ".npmrc" || escrow_text::env::is_env_file(name) {
        return None;
    }
    Some(inside.split_once('/').map(|(folder, _)| folder).filter(|it| !it.starts_with('_')))
}

fn all_in(view: &Stage) -> BTreeSet<String> {
    let is_slug = |name: &&str| {
        name.starts_with(|it: char| it.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let name = |path: &String| {
        let name = path.strip_prefix(FOLDER)?.strip_prefix('/')?.strip_suffix("/index.ts");
        name.filter(is_slug).map(str::to_owned)
    };
    files_in(view).unwrap_or_default().iter().filter_map(name).collect()
}

fn files_in(view: &Stage) -> Result<Vec<String>> {
    let folder = RelPath::new(FOLDER)?;
    if view.metadata(&folder)?.is_none() {
        return Ok(Vec::new());
    }
    let files = view.walk(&folder)?.filter(|entry| entry.kind == Kind::File);
    Ok(files.map(|entry| entry.path.to_string()).collect())
}

fn read(view: &Stage, all: &[String], name: &str) -> Result<Function> {
    let (mut files, mut room) = (Vec::new(), MAX_BYTES);
    for path in
        all.iter().filter(|path| owner(path).is_some_and(|it| it.is_none_or(|it| it == name)))
    {
        let bytes = view.peek(&RelPath::new(path)?, MAX_BYTES)?;
        room = room.checked_sub(bytes.len() as u64).ok_or_else(|| {
            Error::Unsupported(format!(
                "the function {name} is over the limit of 20 MiB. Nothing was deployed"
            ))
        })?;
        files.push((path.clone(), bytes));
    }
    let maps = ["deno.json", "deno.jsonc", "import_map.json"];
    let own = maps.iter().map(|map| format!("{FOLDER}/{name}/{map}"));
    let import_map =
        own.chain(maps.iter().map(|map| format!("{FOLDER}/{map}"))).find(|map| all.contains(map));
    Ok(Function {
        name: name.into(),
        entry: format!("{FOLDER}/{name}/index.ts"),
        import_map,
        files,
    })
}
