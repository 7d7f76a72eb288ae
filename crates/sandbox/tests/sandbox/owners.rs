//! Folders of another group, which the overlay cannot copy up.

use escrow_sandbox::{Command, ProjectView};

use crate::world::{World, read};

crate::cases![a_mirror_serves_ordinary_commands, a_mirror_serves_where_the_overlay_cannot];

/// This case runs only as the machine's own root, because nobody else can give a folder away.
pub(crate) const NEEDS_ROOT: &str = "a_mirror_serves_where_the_overlay_cannot";

async fn a_mirror_serves_ordinary_commands(world: World) {
    let mirror = commit_and_mirror(&world);
    work_in(mirror, &world).await;
}

async fn a_mirror_serves_where_the_overlay_cannot(world: World) {
    let mirror = commit_and_mirror(&world);
    assert_eq!(world.control("chgrp 33 site && echo given"), "given\n");
    if world.is_overlay() {
        let ran = world.sh("touch site/new").await;
        assert!(
            ran.exit.hints.iter().any(|it| it.message.contains("another user or group")),
            "{ran:#?}"
        );
    }
    work_in(mirror, &world).await;
}

fn commit_and_mirror(world: &World) -> ProjectView {
    let git = "git -c user.name=Test -c user.email=test@example.com";
    world.control(&format!("git init -q; git add -A; {git} commit -qm First; mkdir -m 775 site"));
    world.mirror()
}

async fn work_in(mirror: ProjectView, world: &World) {
    let project = world.project.display();
    let script =
        format!("set -e; echo new > {project}/site/new; git log --format=%s; git status -s; pwd");
    let output = world.run(Command::shell(script, mirror)).await.ok();
    assert_eq!(output, format!("First\n?? site/\n{project}\n"));
    assert_eq!(read(world.data.join("mirror/site/new")), "new\n");
    assert!(!world.project.join("site/new").exists());
}
