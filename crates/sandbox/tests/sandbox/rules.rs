//! Host rules and the address rule, which are pure.

use escrow_sandbox::{HostRule, address_allowed};
use libtest_mimic::Trial;

pub(crate) fn trials() -> Vec<Trial> {
    let tests: [(&str, fn()); 4] = [
        ("a_host_has_one_spelling", a_host_has_one_spelling),
        ("anything_but_a_host_and_port_is_refused", anything_but_a_host_and_port_is_refused),
        ("a_rule_allows_only_what_it_names", a_rule_allows_only_what_it_names),
        ("a_name_leads_only_where_its_kind_may", a_name_leads_only_where_its_kind_may),
    ];
    let trial = |(name, test): (&str, fn())| {
        Trial::test(format!("rules::{name}"), move || {
            test();
            Ok(())
        })
    };
    tests.map(trial).into()
}

fn rule(text: &str) -> HostRule {
    text.parse().unwrap()
}

fn a_host_has_one_spelling() {
    for (given, spelled) in [
        ("Example.COM.:443", "example.com:443"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("0x7f.1:80", "127.0.0.1:80"),
        ("::1", "[::1]"),
        ("[::ffff:10.0.0.1]:5432", "10.0.0.1:5432"),
        ("*.Example.com", "*.example.com"),
    ] {
        assert_eq!((rule(given).to_string().as_str(), rule(given)), (spelled, rule(spelled)));
    }
}

fn anything_but_a_host_and_port_is_refused() {
    let long = "a.".repeat(200);
    for text in [
        "",
        ":80",
        "a:0",
        "a:65536",
        "a:",
        "https://a.com",
        "a.com/x",
        "u@a.com",
        "a b",
        "a..b",
        "*",
        "*.com",
        "a.*.com",
        "a\r\nb",
        "[::1",
        &long,
    ] {
        assert!(text.parse::<HostRule>().is_err(), "{text:?}");
    }
}

fn a_rule_allows_only_what_it_names() {
    for (text, host, port, allowed) in [
        ("example.com", "EXAMPLE.com.", 8443, true),
        ("example.com", "a.example.com", 443, false),
        ("example.com:443", "example.com", 80, false),
        ("*.example.com", "a.b.example.com", 443, true),
        ("*.example.com", "example.com", 443, false),
        ("*.example.com", "badexample.com", 443, false),
        ("localhost:5432", "[::1]", 5432, true),
        ("localhost", "127.0.0.2", 80, false),
    ] {
        assert_eq!(rule(text).allows(host, port), allowed, "{text} and {host}:{port}");
    }
    assert!(rule("a.com").covers(&rule("a.com:1")) && !rule("a.com:1").covers(&rule("a.com")));
    assert!(!rule("a.b.com").covers(&rule("*.b.com")));
}

fn a_name_leads_only_where_its_kind_may() {
    // Whether a public name, a private name and localhost may lead to each address.
    let table = [
        ("93.184.216.34 172.32.0.1 2606:4700::1 64:ff9b::808:808", [true, true, false]),
        (
            "10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::",
            [false, true, false],
        ),
        ("127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1", [false, true, true]),
        (
            "169.254.1.1 fe80::1 0.0.0.0 :: 224.0.0.1 255.255.255.255 ff02::1 ::a00:1",
            [false, false, false],
        ),
    ];
    for (addresses, expected) in table {
        for address in addresses.split(' ') {
            let allowed = |host| address_allowed(host, address.parse().unwrap());
            assert_eq!(
                ["example.com", "db.internal", "localhost"].map(allowed),
                expected,
                "{address}"
            );
            assert!(allowed(address) && !allowed("8.8.4.4") && !allowed("not a host"), "{address}");
        }
    }
}
