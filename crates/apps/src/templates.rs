//! The starting points, embedded in the binary.

use std::path::Path;

use crate::error::{At, Error, Result};
use crate::types::Template;

pub(crate) struct Embedded {
    pub(crate) id: &'static str,
    name: &'static str,
    description: &'static str,
    files: &'static [(&'static str, &'static str)],
}

macro_rules! files {
    ($folder:literal: $($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../templates/", $folder, "/", $path)))),*]
    };
}

const TEMPLATES: &[Embedded] = &[
    Embedded {
        id: "vite",
        name: "React app",
        description: "Vite, React, strict TypeScript, Tailwind and a router.",
        files: files!("vite":
            ".gitignore",
            "AGENTS.md",
            "index.html",
            "package-lock.json",
            "package.json",
            "public/favicon.svg",
            "src/App.tsx",
            "src/components/Button.tsx",
            "src/components/Card.tsx",
            "src/index.css",
            "src/main.tsx",
            "src/pages/Home.tsx",
            "src/pages/NotFound.tsx",
            "tsconfig.json",
            "vite.config.ts",
        ),
    },
    Embedded {
        id: "html",
        name: "Plain HTML",
        description: "HTML, CSS and JavaScript, with nothing to install.",
        files: files!("html":
            ".gitignore", "AGENTS.md", "favicon.svg", "index.html", "main.js", "style.css",
        ),
    },
];

/// The templates, the default first.
pub fn templates() -> Vec<Template> {
    let describe = |template: &Embedded| Template {
        id: template.id.into(),
        name: template.name.into(),
        description: template.description.into(),
    };
    TEMPLATES.iter().map(describe).collect()
}

impl Embedded {
    pub(crate) fn find(id: Option<&str>) -> Result<&'static Self> {
        TEMPLATES.iter().find(|template| id.is_none_or(|id| id == template.id)).ok_or_else(|| {
            let ids: Vec<_> = TEMPLATES.iter().map(|template| template.id).collect();
            let id = id.unwrap_or_default();
            Error::Invalid(format!("there is no template {id:?}; use {}", ids.join(" or ")))
        })
    }

    pub(crate) fn write(&self, folder: &Path, name: &str) -> Result<()> {
        let title = name.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        for (path, text) in self.files {
            let path = folder.join(path);
            std::fs::create_dir_all(path.parent().unwrap_or(folder)).at(&path)?;
            std::fs::write(&path, text.replace("APP_NAME", &title)).at(&path)?;
        }
        Ok(())
    }
}
