use escrow_store::*;

use crate::support::*;

#[test]
fn every_term_must_match_in_any_case_and_literally() {
    let (_dir, store) = fresh();
    let id = start(&store, project());
    for text in
        ["Fix the\nLogin page", "the page of LOGINS", "ПРИВЕТ Éclair 日本語です", "call f(x.*) now"]
    {
        say(&store, id, text);
    }
    store.save(|batch| batch.append(id, None, "login, but not for search", None)).unwrap();
    let cases: [(&str, &[u64]); 10] = [
        ("login", &[2, 1]),
        ("page FIX", &[1]),
        ("\"the login\"", &[1]),
        ("\"the page", &[2]),
        ("привет éCLAIR", &[3]),
        ("本語", &[3]),
        ("(x.*", &[4]),
        ("l.gin", &[]),
        ("", &[]),
        (" \"\" ", &[]),
    ];
    for (query, expected) in cases {
        let hits = store.search(SearchQuery::new(query)).unwrap();
        assert_eq!(hits.iter().map(|hit| hit.seq).collect::<Vec<_>>(), expected, "{query}");
    }
    for too_long in ["a ".repeat(33), "a".repeat(1025)] {
        assert!(matches!(store.search(SearchQuery::new(&too_long)), Err(Error::Invalid(_))));
    }
}

#[test]
fn a_search_keeps_to_its_project_and_limit() {
    let (_dir, store) = fresh();
    let [old, new, elsewhere] = [project(), project(), other_project()].map(|project| {
        let id = start(&store, project);
        say(&store, id, "needle");
        id
    });
    let found = |query| store.search(query).unwrap().into_iter().map(|hit| hit.conversation.id);
    let all = SearchQuery::new("needle");
    assert!(found(all).eq([elsewhere, new, old]));
    assert!(found(SearchQuery { project: Some(project()), ..all }).eq([new, old]));
    assert!(found(SearchQuery { exclude: Some(elsewhere), limit: 1, ..all }).eq([new]));
}

#[test]
fn a_snippet_is_one_short_line_cut_between_characters() {
    let (_dir, store) = fresh();
    let padding = "語".repeat(1000);
    say(&store, start(&store, project()), &format!("{padding}\r\n\tNeedle\n\n{padding}"));
    let snippet = &store.search(SearchQuery::new("needle")).unwrap()[0].snippet;
    assert_eq!(*snippet, format!("…{0} Needle {0}…", "語".repeat(33)));
}

#[test]
fn a_snippet_is_short_even_if_the_match_is_long() {
    let (_dir, store) = fresh();
    say(&store, start(&store, project()), &format!("one{}two", " ".repeat(100_000)));
    assert_eq!(store.search(SearchQuery::new("\"one two\"")).unwrap()[0].snippet, "one two");
}
