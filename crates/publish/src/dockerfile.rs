//! A Dockerfile, for hosting the app oneself.

use escrow_database::env_files;
use escrow_detect::JsonManifest;
use escrow_stage::{RelPath, Stage};

use crate::Publisher;
use crate::error::{Error, Result};

/// Env files and keys are given to the container when it runs, and are never in the image.
const IGNORED: &[&str] = &[
    ".git",
    "**/node_modules",
    "**/.env*",
    "**/*.env",
    "**/.dev.vars*",
    "**/.flaskenv",
    "**/*.pem",
    "**/*.key",
    "**/id_rsa",
    "**/id_ed25519",
    "Dockerfile",
    ".dockerignore",
];
const NODE: &str = "node:22-slim";
/// Serves `/usr/share/nginx/html` on port 80, and the page itself for each route of a single-page app.
const NGINX: &str = "FROM nginx:stable-alpine
RUN echo 'server { listen 80; root /usr/share/nginx/html; location ~ /[.](?!well-known/) { return 404; } location / { try_files $uri $uri/ /index.html; } }' > /etc/nginx/conf.d/default.conf
EXPOSE 80
";

impl Publisher {
    /// Writes a `Dockerfile` and a `.dockerignore`, as an edit that can be undone. Gives the paths that changed.
    pub async fn export_dockerfile(&self, commit: bool) -> Result<Vec<String>> {
        let dockerfile = self.dockerfile()?;
        let write = |stage: &Stage| {
            let (path, list) = (RelPath::new("Dockerfile")?, RelPath::new(".dockerignore")?);
            if stage.metadata(&path)?.is_some() {
                return Err(Error::Conflict(
                    "the project has a Dockerfile. Nothing was changed; delete it to get a new one"
                        .into(),
                ));
            }
            let old = stage
                .metadata(&list)?
                .map(|_| stage.read(&list, 1 << 20))
                .transpose()?
                .unwrap_or_default();
            let old = String::from_utf8(old).map_err(|_| {
                Error::Unsupported(".dockerignore is not UTF-8. Nothing was changed".into())
            })?;
            let ending = if old.contains("\r\n") { "\r\n" } else { "\n" };
            let gap = if old.is_empty() || old.ends_with('\n') { "" } else { ending };
            let missing = IGNORED.iter().filter(|wanted| old.lines().all(|line| line != **wanted));
            let added: String = missing.flat_map(|line| [*line, ending]).collect();
            stage.write(&list, format!("{old}{gap}{added}").as_bytes())?;
            Ok(stage.write(&path, dockerfile.as_bytes())?)
        };

        let applied = self.project.edit("Add a Dockerfile", commit, write).await?;
        Ok(applied.changes.iter().map(|change| change.path.clone()).collect())
    }

    fn dockerfile(&self) -> Result<String> {
        let has = |path: &str| self.project.root().join(path).exists();
        let package = JsonManifest::parse(self.text("package.json").as_bytes());
        let is_server = package.has_script("start") && !package.depends_on("react-scripts");
        if !is_server && !package.has_script("build") {
            if !has("index.html") {
                return Err(Error::Unsupported(
                    "Escrow writes a Dockerfile for a Node.js app with a start or build script, and for plain pages. This project is neither; ask the agent to write one".into(),
                ));
            }
            return Ok(format!(
                "# docker build -t app . && docker run -p 8080:80 app\n{NGINX}COPY . /usr/share/nginx/html\n"
            ));
        }
        let manager = package.manager(has);
        let install = match manager {
            "pnpm" => "corepack enable && pnpm install --frozen-lockfile",
            "yarn" => "corepack enable && yarn install",
            "bun" => "npm install --global bun && bun install",
            _ if has("package-lock.json") => "npm ci",
            _ => "npm install",
        };
        let names = env_files::read(&self.project, env_files::PRODUCTION)?.into_keys();
        let is_argument = |name: &String| {
            escrow_text::secrets::is_public_name(name) && env_files::check_name(name).is_ok()
        };
        let public: std::collections::BTreeSet<String> = names.filter(is_argument).collect();
        let mut build = format!("WORKDIR /app\nCOPY . .\nRUN {install}\n");
        if !public.is_empty() {
            build += "# These are built into the page. Give each with --build-arg NAME=VALUE.\n";
            build.extend(public.iter().map(|name| format!("ARG {name}\n")));
        }
        if package.has_script("build") {
            build += &format!("RUN {manager} run build\n");
        }
        if !is_server {
            let output = if package.depends_on("react-scripts") { "build" } else { "dist" };
            return Ok(format!(
                "# docker build -t app . && docker run -p 8080:80 app\nFROM {NODE} AS build\n{build}\n{NGINX}COPY --from=build /app/{output} /usr/share/nginx/html\n"
            ));
        }
        let prune = if manager == "npm" { "RUN npm prune --omit=dev\n" } else { "" };
        // It may hold a registry's token.
        let prune = format!("{prune}RUN rm -f .npmrc .yarnrc.yml\n");
        let migrate = if package.has_script("migrate") { "npm run migrate && " } else { "" };
        let needs = if package.depends_on("better-auth") {
            "# production.env sets DATABASE_URL, BETTER_AUTH_SECRET and BETTER_AUTH_URL.\n"
        } else {
            ""
        };
        Ok(format!(
            "# docker build -t app . && docker run --init -p 3000:3000 --env-file production.env app\n{needs}\
             FROM {NODE} AS build\n{build}{prune}\n\
             FROM {NODE}\nWORKDIR /app\nCOPY --from=build --chown=node:node /app /app\n\
             ENV NODE_ENV=production PORT=3000\nUSER node\nEXPOSE 3000\nCMD [\"sh\", \"-c\", \"{migrate}exec npm start\"]\n"
        ))
    }
}
