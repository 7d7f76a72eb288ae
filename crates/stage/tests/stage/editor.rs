//! Unsaved buffers, and landing and undoing through an editor.

use std::collections::HashMap;
use std::fs;

use escrow_stage::{
    Action, ChangeKind, ConflictReason, Delivered, Delivery, Error, RelPath, Result, Selection,
    Stage, StageState, Trust,
};

use crate::secrets::{ENV, SECRET};
use crate::support::*;

pub(crate) struct Editor<'a> {
    fixture: &'a Fixture,
    buffers: HashMap<RelPath, String>,
    /// What it puts on disk for a text, if it saves at all.
    save: Option<fn(&str) -> Vec<u8>>,
    /// It refuses every write after this many.
    accepts: usize,
    writes: Vec<(String, String)>,
}

impl<'a> Editor<'a> {
    fn recording(fixture: &'a Fixture) -> Self {
        Self {
            fixture,
            buffers: HashMap::new(),
            save: None,
            accepts: usize::MAX,
            writes: Vec::new(),
        }
    }

    pub(crate) fn saving(fixture: &'a Fixture) -> Self {
        Self { save: Some(|text| text.into()), ..Self::recording(fixture) }
    }

    fn read(&self, path: &RelPath) -> String {
        let saved = || fs::read(self.fixture.root.join(path)).unwrap_or_default();
        self.buffers.get(path).cloned().unwrap_or_else(|| String::from_utf8_lossy(&saved()).into())
    }

    fn deliver(&mut self, mut delivery: Delivery) -> Result<Delivered> {
        for path in delivery.pending() {
            delivery.check(&path, Some(&self.read(&path)))?;
        }
        while let Some(path) = delivery.next_file() {
            let Some(write) = delivery.prepare(Some(&self.read(&path)))? else { continue };
            if self.writes.len() >= self.accepts {
                break;
            }
            self.writes.push((path.to_string(), write.text().into()));
            match self.save {
                Some(save) => {
                    self.fixture.save(&path.to_string(), save(write.text()));
                    self.buffers.remove(&path)
                }
                None => self.buffers.insert(path, write.text().into()),
            };
            delivery.acknowledge(write)?;
        }
        delivery.finish()
    }

    pub(crate) fn land(&mut self, stage: &Stage) -> Result<Delivered> {
        self.deliver(begin(stage, &Selection::All)?)
    }

    pub(crate) fn undo(&mut self) -> Result<Delivered> {
        self.deliver(self.fixture.project.begin_reversing_delivery("turn", Action::Undo, &[])?)
    }

    pub(crate) fn redo(&mut self) -> Result<Delivered> {
        self.deliver(self.fixture.project.begin_reversing_delivery("turn", Action::Redo, &[])?)
    }

    fn written(&self) -> Vec<&str> {
        self.writes.iter().map(|(path, _)| &**path).collect()
    }
}

fn begin(stage: &Stage, selection: &Selection) -> Result<Delivery> {
    stage.begin_delivery(&stage.changes()?.digest(), selection, Trust::Full)
}

#[test]
fn text_goes_through_the_editor_once_and_never_to_disk() {
    let fixture = Fixture::new(&[("a", "old\n"), ("same", "same"), (".env", ENV)]);
    let (stage, before) = (fixture.stage(), fixture.tree());
    write(&stage, "a", "first\n");
    write(&stage, "a", "new\n");
    write(&stage, "same", "same");
    write(&stage, "new/deep/empty", "");
    edit(&stage, ".env", "3000", "4000");
    let mut editor = Editor::recording(&fixture);
    let delivered = editor.land(&stage).unwrap();
    assert_eq!(editor.written(), [".env", "a", "new/deep/empty"]);
    assert_eq!(
        (&editor.writes[0].1, &*editor.writes[1].1),
        (&ENV.replace("3000", "4000"), "new\n")
    );
    assert!(delivered.on_disk.is_empty() && delivered.landed.complete);
    assert_eq!(delivered.landed.changes.len(), 3);
    assert_eq!(
        (fixture.tree(), fixture.project.state_of("turn").unwrap()),
        (before, StageState::Landed)
    );
    assert_eq!(fixture.project.landed_changes("turn").unwrap().changes().len(), 3);
}

#[test]
fn what_no_write_can_carry_goes_to_disk_last() {
    let fixture = Fixture::new(&[("gone", "1"), ("moved", "2"), ("reworked", "3"), ("run", "4")]);
    let (stage, before) = (fixture.stage(), fixture.tree());
    run_mirrored(
        &stage,
        r"rm gone; mv moved there; mv reworked here; echo more >> here; echo more >> run
        echo new > script; chmod +x run script; printf '\0\1' > binary; ln -s run link; mkdir node_modules; touch node_modules/x",
    );
    stage.write_new(&p("image.svg"), b"<svg/>").unwrap();
    fixture.save("image.svg", "mine");
    let mut editor = Editor::saving(&fixture);
    let Delivered { landed, on_disk } = editor.land(&stage).unwrap();
    assert_eq!(editor.written(), ["here", "run", "script"]);
    let on_disk: Vec<_> = on_disk.iter().map(|it| it.0.to_string()).collect();
    assert_eq!(
        on_disk,
        ["binary", "gone", "image-1.svg", "link", "reworked", "run", "script", "there"]
    );
    assert!(landed.changes.contains(&(p("script"), ChangeKind::Added)) && landed.merged.is_empty());
    fixture.sh("test -x run -a -x script; rm -r node_modules image.svg");
    editor.undo().unwrap();
    assert_eq!(fixture.tree(), before);
}

#[test]
fn stopping_after_any_write_leaves_exactly_the_rest_and_nothing_is_sent_twice() {
    for accepts in 0..3 {
        let fixture = Fixture::new(&[("a", "a"), ("c", "c"), ("gone", "")]);
        let (stage, before) = (fixture.stage(), fixture.tree());
        ["a", "b/b", "c"].iter().for_each(|path| write(&stage, path, "new"));
        stage.remove(&p("gone")).unwrap();
        let mut editor = Editor { accepts, ..Editor::saving(&fixture) };
        assert!(matches!(editor.land(&stage), Err(Error::Undelivered(_))));
        drop(stage);
        let stage = fixture.stage();
        assert_eq!(
            summary(&stage),
            ["modified a", "added b/b", "modified c", "deleted gone"][accepts..]
        );
        assert!(fixture.has("gone"));
        fixture.sh(r#"printf '\n{"torn' >> ../data/turns/turn/receipts"#);
        editor.accepts = 4;
        editor.land(&stage).unwrap();
        assert_eq!(editor.written(), ["a", "b/b", "c"]);

        assert!(matches!(editor.undo(), Err(Error::Undelivered(_))));
        assert_eq!(fixture.project.state_of("turn").unwrap(), StageState::Landed);
        editor.accepts = usize::MAX;
        editor.undo().unwrap();
        assert_eq!(editor.written()[3..], ["a", "c", "gone"]);
        assert_eq!(
            (fixture.tree(), fixture.project.state_of("turn").unwrap()),
            (before, StageState::Undone)
        );
    }
}

#[test]
fn a_write_that_arrived_just_before_a_crash_is_not_sent_again() {
    let fixture = Fixture::new(&[("a", TEN_LINES)]);
    let stage = fixture.stage();
    edit(&stage, "a", "2\n", "2\nadded\n");
    let unacknowledged = begin(&stage, &Selection::All).unwrap().prepare(None).unwrap().unwrap();
    fixture.save("a", unacknowledged.text());
    let mut editor = Editor::saving(&fixture);
    assert!(editor.land(&stage).unwrap().landed.complete && editor.writes.is_empty());
}

#[test]
fn an_edit_starts_from_the_buffer_and_typing_survives_landing_and_undo() {
    let fixture = Fixture::new(&[("a", TEN_LINES), (".env", "")]);
    let stage = fixture.stage();
    let unsaved = TEN_LINES.replace("2\n", "unsaved\n");
    stage.set_buffer(&p("a"), &unsaved).unwrap();
    stage.set_buffer(&p("missing"), "").unwrap();
    stage.set_buffer(&p(".env"), ENV).unwrap();
    assert!(matches!(stage.read(&p("missing"), 9), Err(Error::NotFound(_))));
    assert!(read(&stage, ".env").contains("PORT") && !read(&stage, ".env").contains(SECRET));
    edit(&stage, "a", "unsaved", "edited");
    edit(&stage, ".env", "3000", "4000");

    let mut editor = Editor::saving(&fixture);
    editor.buffers.insert(p(".env"), ENV.into());
    editor.buffers.insert(p("a"), unsaved.replace("unsaved", "clash"));
    assert_eq!(conflicts(editor.land(&stage)), [("a".into(), ConflictReason::SameLines)]);
    assert!(editor.writes.is_empty());
    editor.buffers.insert(p("a"), unsaved.replace('9', "typed"));
    assert_eq!(editor.land(&stage).unwrap().landed.merged, [p("a")]);
    assert_eq!(fixture.text("a"), TEN_LINES.replace('2', "edited").replace('9', "typed"));
    assert_eq!(fixture.text(".env"), ENV.replace("3000", "4000"));
    editor.buffers.insert(p("a"), fixture.text("a").replace('6', "later"));
    editor.undo().unwrap();
    assert_eq!(fixture.text("a"), unsaved.replace('9', "typed").replace('6', "later"));
}

#[test]
fn a_command_starts_from_the_saved_file_and_a_save_outdates_the_buffer() {
    let fixture = Fixture::new(&[("a", TEN_LINES), ("b", "old")]);
    let stage = fixture.stage();
    let unsaved = TEN_LINES.replace('2', "unsaved");
    stage.set_buffer(&p("a"), &unsaved).unwrap();
    stage.set_buffer(&p("b"), "typed").unwrap();
    fixture.save("b", "saved since");
    assert_eq!([read(&stage, "a"), read(&stage, "b")], [&unsaved, "saved since"]);
    run_mirrored(&stage, "sed -i s/8/command/ a");
    let mut editor = Editor::saving(&fixture);
    editor.buffers.insert(p("a"), unsaved.clone());
    editor.land(&stage).unwrap();
    assert_eq!(fixture.text("a"), unsaved.replace('8', "command"));
}

#[test]
fn a_file_that_the_editor_formats_as_it_saves_can_be_undone() {
    let fixture = Fixture::new(&[("a", "x = 1\n")]);
    let stage = fixture.stage();
    write(&stage, "a", "x=2\n");
    let save = Some((|text| text.replace("x=", "x = ").into()) as fn(&str) -> Vec<u8>);
    let mut editor = Editor { save, ..Editor::recording(&fixture) };
    editor.land(&stage).unwrap();
    editor.undo().unwrap();
    assert_eq!(fixture.text("a"), "x = 1\n");
    editor.redo().unwrap();
    assert_eq!(fixture.text("a"), "x = 2\n");
}

#[test]
fn text_goes_back_in_the_form_in_which_the_editor_gave_it() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let (old, new) = ("\u{feff}é\r\nold\r\n", "\u{feff}é\r\nnew\r\n");
    type Case<'a> = (Vec<u8>, Vec<u8>, Option<&'a str>, Option<&'a str>);
    let cases: [Case<'_>; 7] = [
        (old.into(), new.into(), Some(old), Some(new)),
        (old.into(), new.into(), None, Some(new)),
        (old.into(), new.into(), Some("typed\né\nold\n"), Some("typed\né\nnew\n")),
        (utf16(old), utf16(new), Some("é\nold\n"), Some("é\nnew\n")),
        (utf16(old), utf16(new), None, None),
        (b"caf\xe9 old\n".into(), b"caf\xe9 new\n".into(), Some("caf\u{fffd} old\n"), None),
        ("a\r\n".into(), "a\n".into(), Some("a\n"), None),
    ];
    for (old, new, buffer, sent) in cases {
        let fixture = Fixture::new(&[]);
        fixture.save("a", &old);
        let stage = fixture.stage();
        stage.write(&p("a"), &new).unwrap();
        let mut delivery = begin(&stage, &Selection::All).unwrap();
        let write = delivery.prepare(buffer).unwrap();
        assert_eq!(write.as_ref().map(|it| it.text()), sent, "{buffer:?}");
        write.into_iter().for_each(|write| delivery.acknowledge(write).unwrap());
        delivery.finish().unwrap();
        assert_eq!(
            fs::read(fixture.root.join("a")).unwrap(),
            if sent.is_some() { old } else { new }
        );
    }
}

#[test]
fn chosen_hunks_go_through_the_editor_and_the_rest_stays_staged() {
    let long = TEN_LINES.to_owned() + "11\n12\n";
    let fixture = Fixture::new(&[("a", &long)]);
    let stage = fixture.stage();
    write(&stage, "a", &format!("top\n{long}bottom\n"));
    write(&stage, "b", "b");
    let mut editor = Editor::saving(&fixture);
    let delivery = begin(&stage, &Selection::Hunks(vec![(p("a"), vec![1])])).unwrap();
    assert!(!editor.deliver(delivery).unwrap().landed.complete);
    assert_eq!((fixture.text("a"), summary(&stage).len()), (format!("{long}bottom\n"), 2));
    editor.land(&stage).unwrap();
    assert_eq!(fixture.text("a"), format!("top\n{long}bottom\n"));
    fixture.project.undo("turn").unwrap();
    assert_eq!((fixture.text("a"), fixture.has("b")), (long, false));
}

#[test]
fn a_conflict_on_disk_shows_before_any_write() {
    let fixture = Fixture::new(&[("gone", "old")]);
    let stage = fixture.stage();
    write(&stage, "a", "a");
    stage.remove(&p("gone")).unwrap();
    fixture.save("gone", "edited");
    assert_eq!(
        conflicts(begin(&stage, &Selection::All)),
        [("gone".into(), ConflictReason::Changed)]
    );
    assert_eq!(summary(&stage).len(), 2);
}

#[test]
fn a_folder_that_the_editor_makes_gets_its_mode_in_landing_undo_and_redo() {
    let fixture = Fixture::new(&[("old/a", "old")]);
    fixture.sh("chmod 750 old");
    let (stage, before) = (fixture.stage(), fixture.tree());
    run_mirrored(&stage, "rm -r old; mkdir -m 700 new; echo a > new/a; echo b > new/b");
    let mut editor = Editor { accepts: 1, ..Editor::saving(&fixture) };
    editor.land(&stage).unwrap_err();
    editor.accepts = usize::MAX;
    editor.land(&stage).unwrap();
    assert_eq!(fixture.sh("stat -c %a new"), "700\n");
    let after = fixture.tree();
    editor.undo().unwrap();
    assert_eq!(fixture.tree(), before);
    editor.redo().unwrap();
    assert_eq!(fixture.tree(), after);
}
