//! The user's edits during a turn: what merges, what conflicts, and the ways out.

use std::io::Read;
use std::process::Stdio;

use escrow_testkit::{Reply, Run};

use super::{Project, projects};

const LINES: &str = "seq 12 > a";

/// A held turn that has two places in conflict in `a`, beside a change of each side that merges.
fn in_conflict(project: &Project) {
    let mine = project.user("sed -i '2s/$/ mine/; 5s/$/ mine/; 11s/$/ mine/' a");
    let script = [
        Reply::shell("sed -i '2s/$/ turn/; 8s/$/ turn/; 11s/$/ turn/' a; echo new > b"),
        Reply::done().after(mine),
    ];
    project.play(script, &["--trust"]).ends("held", Some("conflict"));
}

fn edits(project: &Project) -> String {
    project.sh("grep ' ' a | xargs").trim().into()
}

#[test]
fn a_command_starts_from_the_file_as_it_is_and_not_as_the_model_read_it() {
    for project in projects(LINES) {
        let (edit, take_back) =
            (project.user("sed -i '9s/$/ mine/' a"), project.user("sed -i 's/ mine//' a"));
        let script = [
            Reply::read("a"),
            Reply::shell("sed -i '1s/$/ turn/' a").after(edit),
            Reply::done().after(take_back),
        ];
        project.play(script, &["--trust"]).ends("applied", None);
        assert_eq!(edits(&project), "1 turn");

        // A command that rewrote the file as it was does not hide the edit either.
        let edit = project.user("sed -i '4s/$/ mine/' a");
        let script = [
            Reply::read("a"),
            Reply::shell("sed -i '' a"),
            Reply::shell("sed -i '3s/$/ turn/' a").after(edit),
            Reply::done(),
        ];
        project.play(script, &["--trust"]).ends("applied", None);
        assert_eq!(edits(&project), "1 turn 3 turn 4 mine");
    }
}

#[test]
fn a_file_that_the_user_moves_while_a_command_edits_it_does_not_come_back() {
    for project in projects("seq 12 > old.py") {
        let mut exec = project.command();
        exec.env("ESCROW_SANDBOX", project.back_end).args(["exec", "--trust", "--", "sh", "-c"]);
        exec.arg("sed -i '1s/$/ turn/' old.py; echo edited; cat");
        let mut child = exec
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0; 7]).unwrap();
        project.git(&["mv", "old.py", "new.py"]);
        assert!(child.wait().unwrap().success());
        project.escrow(&["apply"]).exits(1);
        project.escrow(&["diff"]).says("mine | [deleted]");
        project.escrow(&["apply", "--keep", "mine"]).exits(0);
        assert_eq!(project.files(), "new.py");
    }
}

#[test]
fn a_line_added_to_the_end_of_a_deleted_function_is_a_conflict() {
    for project in projects("printf 'def a():\\n    1\\ndef b():\\n    2\\n' > a.py") {
        let script = [
            Reply::shell("sed -i '3,4d' a.py"),
            Reply::done().after(project.user("echo '    3' >> a.py")),
        ];
        project.play(script, &["--trust"]).ends("held", Some("conflict"));
    }
}

#[test]
fn a_person_sees_both_sides_and_keeps_either_for_each_place() {
    for (keep, wanted) in [
        ("mine", "2 mine 5 mine 8 turn 11 mine"),
        ("turn", "2 turn 5 mine 8 turn 11 turn"),
        ("turn,mine", "2 turn 5 mine 8 turn 11 mine"),
    ] {
        for project in projects(LINES) {
            in_conflict(&project);
            project.escrow(&["status"]).says("apply --keep mine");
            project.escrow(&["apply"]).exits(1).says("apply --keep mine");
            project
                .escrow(&["diff"])
                .says("Conflict 2: a")
                .says("mine | 11 mine")
                .says("turn | 11 turn");
            project.escrow(&["apply", "--keep", "mine,mine,mine"]).exits(1).says("2 places");
            project.escrow(&["apply", "--keep", keep]).exits(0);
            assert_eq!((edits(&project).as_str(), project.read("b").as_str()), (wanted, "new\n"));
            project.escrow(&["undo"]).exits(0);
            assert_eq!(edits(&project), "2 mine 5 mine 11 mine");
        }
    }
}

#[test]
fn whole_files_and_folders_can_be_kept_either_way() {
    let turn = "printf '\\0turn' > binary; echo turn | tee gone created; rm edited; rm -r folder; echo turn > folder; echo turn > sub/new";
    let mine = "printf '\\0mine' > binary; rm gone; echo mine | tee created edited folder/mine; rm -r sub; echo mine > sub";
    let set_up = "mkdir folder sub; printf '\\0' > binary; echo 1 | tee gone edited folder/a sub/a";
    for (keep, files) in [
        ("mine", "binary created edited folder/a folder/mine sub"),
        ("turn", "binary created folder gone sub/new"),
    ] {
        for project in projects(set_up) {
            project
                .play([Reply::shell(turn), Reply::done().after(project.user(mine))], &["--trust"])
                .ends("held", Some("conflict"));
            let before = project.snapshot();
            project.escrow(&["apply", "--keep", keep]).exits(0);
            assert_eq!(
                (project.files().as_str(), project.sh("cat binary created")),
                (files, format!("\0{keep}{keep}\n"))
            );
            if keep == "turn" {
                project.escrow(&["undo"]).exits(0);
            }
            assert_eq!(project.snapshot(), before);
        }
    }
}

#[test]
fn the_model_merges_on_the_stage_and_markers_never_land() {
    for project in projects(LINES) {
        in_conflict(&project);
        let follow_up = |script: &str| {
            let run =
                project.play([Reply::shell(script), Reply::done()], &["--trust", "--continue"]);
            run.ends("held", Some("conflict"))
        };
        let run = follow_up("cat a; cp a copy; sed -i '/^[<>]\\{7\\}/d' a");
        assert!(run.requests[0].json().to_string().contains("conflict markers"));
        assert!(
            run.output(0).contains("<<<<<<< the user's version\n2 mine\n=======\n2 turn\n>>>>>>>"),
            "{}",
            run.output(0)
        );
        let Run { stderr, .. } = project.escrow(&["apply"]).exits(1);
        assert!(stderr.contains("a still has conflict markers; copy still has"), "{stderr}");

        follow_up("rm copy; sed -i '/^=======/d' a").says("its conflicts are merged");
        project.escrow(&["apply"]).exits(0);
        assert_eq!(edits(&project), "2 mine 2 turn 5 mine 8 turn 11 mine 11 turn");
    }
}

#[test]
fn markers_that_the_model_left_can_still_be_settled_by_a_person() {
    for project in projects(LINES) {
        in_conflict(&project);
        project.play([Reply::done()], &["--trust", "--continue"]).ends("held", Some("conflict"));
        project.escrow(&["apply", "--keep", "mine,turn"]).exits(0);
        assert_eq!(
            (edits(&project).as_str(), project.read("a").lines().count()),
            ("2 mine 5 mine 8 turn 11 turn", 12)
        );
    }
}

#[test]
fn a_file_that_may_not_move_onto_the_users_stays_where_it_was() {
    for project in projects("mkdir d; echo old > d/a") {
        let script =
            [Reply::shell("mv d/a b; rmdir d"), Reply::done().after(project.user("echo mine > b"))];
        project.play(script, &["--trust"]).ends("held", Some("conflict"));
        project.escrow(&["apply", "--keep", "mine"]).exits(0);
        assert_eq!(project.sh("cat d/a b"), "old\nmine\n");
    }
}
