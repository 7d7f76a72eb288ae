//! Folders of another group, which the overlay cannot copy up.

use escrow_sandbox::Command;

use crate::world::{World, read};

crate::cases![a_mirror_serves_ordinary_commands_where_the_overlay_cannot];

async fn a_mirror_serves_ordinary_commands_where_the_overlay_cannot(world: World) {
    let git = "git -c user.name=Test -c user.email=test@example.com";
    world.control(&format!("git init -q; git add -A; {git} commit -qm First; mkdir -m 775 site"));
    let mirror = world.mirror();
    // Only the machine's own root can give a folder away.
    if world.control("chgrp 33 site && echo given") != "given\n" {
        eprintln!("SKIPPED in part: this user cannot give a folder to another group");
    } else if world.is_overlay() {
        let ran = world.sh("touch site/new").await;
        assert!(
            ran.exit.hints.iter().any(|it| it.message.contains("another user or group")),
            "{ran:#?}"
        );
    }

    let project = world.project.display();
    let script =
        format!("set -e; echo new > {project}/site/new; git log --format=%s; git status -s; pwd");
    let output = world.run(Command::shell(script, mirror)).await.ok();
    assert_eq!(output, format!("First\n?? site/\n{project}\n"));
    assert_eq!(read(world.data.join("mirror/site/new")), "new\n");
    assert!(!world.project.join("site/new").exists());
}
