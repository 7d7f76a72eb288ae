use escrow_text::EditError;
use escrow_text::tags::{
    Action, BlockError, Command, Event, Kind, PROMPT, Parsed, Parser, Problem, search_replace,
};
use proptest::prelude::*;

use crate::support::{SAVES, chunks, seeded, soup};

fn actions(response: &str) -> Vec<Action> {
    let parsed = Parser::parse(response);
    assert_eq!(parsed.problems, [], "{response}");
    parsed.actions
}

fn write(path: &str, content: &str) -> Action {
    Action::Write { path: path.into(), content: content.into() }
}

const DELETE: &str = "<escrow-delete path=\"x\"/>";

#[test]
fn every_tag_works_in_both_spellings_in_the_order_written() {
    let response = r#"<X-delete path="a\b"></X-delete> <X-WRITE description="a > b <c>" file='R&amp;D'>hi</X-write >
        <X-rename to="b"  from="a"/><X-copy from=a to=b /><X-search-replace path="p">
B</X-search-replace><X-add-dependency packages="a, @b/c@1 d[e,f]" dev></X-add-dependency>
        <X-execute-sql description="d">select 1 < 2</X-execute-sql>
        <X-chat-summary> A  title </X-chat-summary><X-command type="restart"></X-command>"#;
    let packages = vec!["a".into(), "@b/c@1".into(), "d[e,f]".into()];
    let expected = [
        Action::Delete { path: "a/b".into() },
        write("R&D", "hi"),
        Action::Rename { from: "a".into(), to: "b".into() },
        Action::Copy { from: "a".into(), to: "b".into() },
        Action::SearchReplace { path: "p".into(), blocks: "B".into() },
        Action::AddDependency { packages, dev: true },
        Action::ExecuteSql { sql: "select 1 < 2".into(), description: Some("d".into()) },
        Action::ChatSummary { summary: "A title".into() },
        Action::Command(Command::Restart),
    ];
    for prefix in ["escrow", "dyad"] {
        assert_eq!(actions(&response.replace('X', prefix)), expected);
    }
}

#[test]
fn only_the_first_newline_and_a_fence_around_everything_are_not_content() {
    let check = |body: &str, content| {
        let response = format!("<dyad-write path=\"a.md\">{body}</dyad-write>");
        assert_eq!(actions(&response), [write("a.md", content)]);
    };
    check("\r\n```js\r\na\r\n```\r\n", "a\r\n");
    check("\n````\n```\na\n```\n````", "```\na\n```\n");
    check("\n```\n# T\n```sh\na\n```\n```\n", "# T\n```sh\na\n```\n");
    for content in [
        "",
        "\n  a &lt; b &amp; <think> <escrow-widget> \n\n",
        "# T\n```sh\na\n```\n",
        "```sh\na\n```\ntext\n```\nb\n```\n",
    ] {
        check(&format!("\n{content}"), content);
    }
}

#[test]
fn actions_show_while_they_stream() {
    let mut parser = Parser::default();
    assert_eq!(parser.push("a < b <esc"), [Event::Text("a < b ".into())]);
    let started = Event::Started { kind: Kind::Write, target: "f".into(), description: None };
    assert_eq!(parser.push("row-write path=\"f\">x</"), [started, Event::Body("x".into())]);
    assert!(parser.is_inside_tag() && parser.saw_tag());
    let completed = Event::Completed(write("f", "x"));
    assert_eq!(parser.push("escrow-write>ok"), [completed, Event::Text("ok".into())]);
}

#[test]
fn tags_in_reasoning_never_act() {
    let real = "<escrow-write path=\"a\">1</escrow-write>";
    for reasoning in [
        format!("<think>{DELETE}<escrow-write path=\"</think>"),
        format!("<Thinking>{DELETE}</think>{DELETE}</thinking>"),
        format!("Perhaps {DELETE}\n</think>"),
    ] {
        assert_eq!(actions(&format!("{reasoning}{real}")), [write("a", "1")]);
    }
    for response in [format!("<think>{DELETE}"), format!("{DELETE}\n</think>")] {
        let parsed = Parser::parse(&response);
        assert_eq!((parsed.actions, parsed.problems), (vec![], vec![Problem::UnclearReasoning]));
    }
    let mention = Parser::parse(&format!("{DELETE} strips </think> marks {real}"));
    assert_eq!(mention.problems, [Problem::UnclearReasoning]);
}

#[test]
fn a_tag_inside_another_is_malformed_and_neither_acts() {
    let inner = "<escrow-write path=\"b\">1</escrow-write>";
    let parsed =
        Parser::parse(&format!("<escrow-write path=\"a\">{inner}{DELETE}</escrow-write>{inner}"));
    assert_eq!(parsed.problems, [Problem::Nested { outer: Kind::Write, inner: Kind::Write }]);
    assert_eq!(parsed.actions, [write("b", "1")]);
}

#[test]
fn a_tag_that_cannot_be_understood_is_never_skipped_silently() {
    for response in [
        "<escrow-write>a</escrow-write>",
        "<escrow-write path=\"\">a</escrow-write>",
        "<escrow-write path=\"a\" file=\"b\">a</escrow-write>",
        "<escrow-write path=\"a\" path=\"b\">a</escrow-write>",
        "<escrow-write path=my file>a</escrow-write>",
        "<escrow-write path=\"a>b</escrow-write>",
        "<escrow-write path=\"a\"\nb</escrow-write>",
        "<escrow-write path=\"a\" append=\"true\">b</escrow-write>",
        "<escrow-write path=\"a\"/>",
        "<escrow-edit path=\"a\">b</escrow-edit>",
        "<escrow-command type=\"rm\"/>",
        "<escrow-execute-sql> </escrow-execute-sql>",
        "a</dyad-write>",
    ] {
        let parsed = Parser::parse(response);
        assert_eq!((parsed.actions.len(), parsed.problems.len()), (0, 1), "{response}");
    }
}

#[test]
fn a_response_cut_inside_a_tag_is_unclosed_and_can_be_continued() {
    let response = "<escrow-write path=\"a\">\n1\n</escrow-write>";
    for cut in "<escrow-".len()..response.len() {
        let mut parser = Parser::default();
        parser.push(&response[..cut]);
        assert!(matches!(parser.clone().finish().problems[..], [Problem::Unclosed { .. }]));
        parser.push(&response[cut..]);
        assert_eq!(parser.finish().actions, [write("a", "1\n")]);
    }
}

#[test]
fn other_markup_and_mentions_stay_text() {
    let text =
        "Vec<T> <thinker> `<escrow-write>` `</think>` <dyad-output type=\"x\">a</dyad-output> <";
    assert_eq!(Parser::parse(text).events, [Event::Text(text.into())]);
}

#[test]
fn the_prompt_teaches_tags_that_parse() {
    let others = [Kind::AddDependency, Kind::ExecuteSql, Kind::ChatSummary, Kind::Command];
    let taught = actions(&format!("{PROMPT}{}", others.map(|it| it.prompt().unwrap()).concat()));
    assert_eq!(taught.len(), 9);
    let Action::SearchReplace { blocks, .. } = &taught[1] else { panic!("{taught:?}") };
    assert_eq!(search_replace(b"const retries = 1;", blocks).unwrap(), b"const retries = 3;");
}

fn block(old: &str, new: &str) -> String {
    format!("<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n")
}

#[test]
fn blocks_apply_in_sequence_and_keep_every_way_of_saving() {
    let blocks =
        block("x = 1\n", "\nx = 2\n") + &block("x = 2\ngone\n", "é\n") + &block("end\n", "END\n");
    for (name, save) in SAVES {
        let result = search_replace(&save("é max = 1\nx = 1\ngone\nend\n"), &blocks);
        assert_eq!(result.unwrap(), save("é max = 1\n\né\nEND\n"), "{name}");
    }
}

#[test]
fn blocks_tolerate_escapes_stray_brackets_blank_edges_and_parts_of_a_line() {
    let escaped = block("\n\\=======\n", "\n-\n").replace("SEARCH", "SEARCH>");
    assert_eq!(search_replace(b"T\n=======\n", &escaped).unwrap(), b"T\n-\n");
    assert_eq!(search_replace(b"  f(a);\n", &block("f(a)\n", "g()\n")).unwrap(), b"  g();\n");
    assert_eq!(search_replace(b"a\nb\n", &block("a\n", "")).unwrap(), b"b\n");
}

#[test]
fn one_bad_block_voids_the_tag() {
    let error = |blocks: &str| search_replace(b"a\nx = 10\nb\nb\n", blocks).unwrap_err();
    let stale = error(&(block("a\n", "A\n") + &block("x = 1\n", "y\n")));
    assert!(matches!(stale, BlockError::Block { block: 2, cause: EditError::NotFound { .. } }));
    assert!(error(&block("b\n", "")).to_string().contains("2 times"));
    assert_eq!(
        error(&block("", "a\n")),
        BlockError::Block { block: 1, cause: EditError::EmptySearch }
    );
    assert_eq!(error(&block("a\n", "a\n").repeat(201)), BlockError::TooMany);
    for blocks in ["", "text", "<<<<<<< SEARCH\na\n=======\n", &block("a\n=======\n", "")] {
        assert!(matches!(error(blocks), BlockError::Syntax { .. }), "{blocks}");
    }
}

fn streamed(response: &str, size: usize) -> Parsed {
    let mut parser = Parser::default();
    let mut events: Vec<_> = chunks(response, size).flat_map(|chunk| parser.push(chunk)).collect();
    let parsed = parser.finish();
    events.extend(parsed.events);
    events.dedup_by(|next, last| match (last, next) {
        (Event::Text(last), Event::Text(next))
        | (Event::Body(last), Event::Body(next))
        | (Event::Reasoning(last), Event::Reasoning(next)) => {
            last.push_str(next);
            true
        }
        _ => false,
    });
    Parsed { events, ..parsed }
}

const MARKUP: &[&str] = &[
    "<escrow-write path=\"a\">",
    "</escrow-write>",
    DELETE,
    "<dyad-",
    "write",
    " path=",
    "\"",
    "'",
    ">",
    "<",
    "/",
    "<think>",
    "</think>",
    "`",
    "```\n",
    "\n",
    "é",
    " ",
];
const CONTENT: &[&str] =
    &["<", "</", "escrow", "</escrow-writ>", "<think>", "&lt;", "\r\n", "\n", " ", "é", "\"", ">"];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn chunking_changes_nothing(response in soup(MARKUP, 20), size in 1..9usize) {
        prop_assert_eq!(streamed(&response, size), Parser::parse(&response));
    }

    #[test]
    fn content_arrives_byte_for_byte(content in soup(CONTENT, 20), size in 1..9usize) {
        let parsed = streamed(&format!("<escrow-write path=\"a\">\n{content}</escrow-write>"), size);
        prop_assert_eq!((parsed.actions, parsed.problems), (vec![write("a", &content)], vec![]));
    }

    #[test]
    fn nothing_in_reasoning_acts(reasoning in soup(MARKUP, 20)) {
        let parsed = Parser::parse(&format!("<think>{}</think>", reasoning.replace("</think>", "")));
        prop_assert_eq!((parsed.actions, parsed.problems), (vec![], vec![]));
    }
}
