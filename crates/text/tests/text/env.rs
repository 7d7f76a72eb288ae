use escrow_text::decode;
use escrow_text::env::{
    UnmaskError, contains_placeholder, is_env_file, is_private_key, is_private_key_file, mask,
    unmask,
};
use proptest::prelude::*;

use crate::support::{SAVES, seeded, soup};

const SALT: &[u8] = b"salt";

const FILE: &str = "\
# Database settings, see https://example.com/docs
PORT=3000
NODE_ENV=production
API_URL=\"http://localhost:8080/api\"
EMPTY=
export API_KEY = 'caché one' # was hid3en99
DATABASE_URL=postgres://me:hidden-pw@db/app
PIN=1234
A=hidden#hidden
B: hidden
PEM=\"hidden
C=hidden\\\"
hidden\"
# OLD=hidden
# the old password is hidden
hidden stray line
aGlkZGVuIGhpZGRlbg==
";

const SHOWN: &str = "\
# Database settings, see https://example.com/docs
PORT=3000
NODE_ENV=production
API_URL=\"http://localhost:8080/api\"
EMPTY=
export API_KEY = █ # was █
DATABASE_URL=█
PIN=█
A=█
B: █
PEM=█
# OLD=█
# the old password is █
█
█";

#[test]
fn secrets_are_hidden_and_come_back_however_the_file_was_saved() {
    for (name, save) in SAVES {
        let masked = mask(&save(FILE), SALT);
        let text = decode(&masked.bytes).unwrap().lf_text().into_owned();
        let shown =
            masked.secrets.iter().fold(text, |text, it| text.replace(it.placeholder(), "█"));
        assert_eq!(shown.trim_end(), SHOWN, "{name}");
        assert!(
            contains_placeholder(&masked.bytes) && !contains_placeholder(&save(FILE)),
            "{name}"
        );
        assert_eq!(unmask(&masked.bytes, &masked.secrets).unwrap(), save(FILE), "{name}");
        assert!(!format!("{:?}", masked.secrets).contains("hidden"));
    }
}

#[test]
fn a_placeholder_is_stable_and_tells_nothing() {
    let first = |file: &str, salt| mask(file.as_bytes(), salt).secrets[0].placeholder().to_owned();
    assert_eq!(first("A=x", SALT), first("PORT=1\nA=x\nB=y", SALT));
    assert_ne!(first("A=x", SALT), first("B=x", SALT));
    assert_ne!(first("A=x", SALT), first("A=x", b"other"));
    assert_eq!(first("A=x", SALT).len(), first("A=a much longer value", SALT).len());
}

#[test]
fn the_redactor_learns_real_secrets_but_not_everyday_words() {
    let file = b"DB_PASSWORD=postgres\nUSER=admin\nTOKEN=\"a\\nbcdef\"\nDB=pg://u:s3cr3t@h\n";
    let values: Vec<_> = mask(file, SALT).secrets.iter().flat_map(|it| it.values()).collect();
    assert_eq!(values, ["a\\nbcdef", "a\nbcdef", "s3cr3t", "pg://u:s3cr3t@h"]);
}

fn restore(staged: &str) -> Result<String, UnmaskError> {
    let secrets = mask(b"KEY='a b'\n", SALT).secrets;
    let staged = staged.replace('█', secrets[0].placeholder());
    unmask(staged.as_bytes(), &secrets).map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn variables_can_be_added_quoted_and_commented_out() {
    assert_eq!(restore("NEW=1\nexport KEY=\"█\"\n").unwrap(), "NEW=1\nexport KEY='a b'\n");
    assert_eq!(restore("# KEY=█\n").unwrap(), "# KEY='a b'\n");
}

#[test]
fn a_moved_or_unknown_placeholder_is_refused() {
    for staged in ["PUBLIC=█", "█", "# █", "PUBLIC=\"\nKEY=█\n\"", "PUBLIC=\\\nKEY=█"] {
        assert!(matches!(restore(staged), Err(UnmaskError::Moved { .. })), "{staged}");
    }
    assert_eq!(restore("\nKEY=ESCROW_SECRET_0123abc"), Err(UnmaskError::Unknown { line: 2 }));
}

#[test]
fn a_value_of_several_lines_cannot_be_commented_out_by_its_first() {
    let masked = mask(b"KEY='a\nb'\n", SALT);
    let staged = [b"# ", &masked.bytes[..]].concat();
    assert_eq!(unmask(&staged, &masked.secrets), Err(UnmaskError::CommentedOut { line: 1 }));
}

#[test]
fn secret_files_are_told_by_name_or_content() {
    for name in [".env", ".ENV.local", ".env.production.bak", "prod.env", ".envrc", ".env~"] {
        assert!(is_env_file(name), "{name}");
    }
    for name in [".env.example", ".env.local.sample", "example.env", "env.ts", ".environment"] {
        assert!(!is_env_file(name), "{name}");
    }
    assert!(is_private_key_file("id_ed25519") && !is_private_key_file("id_ed25519.pub"));
    let pem = |label| format!("-----BEGIN {label}-----\n{}\n", "A".repeat(64));
    assert!(is_private_key((pem("CERTIFICATE") + &pem("PRIVATE KEY")).as_bytes()));
    assert!(!is_private_key(pem("CERTIFICATE").as_bytes()));
}

const PIECES: &[&str] = &[
    "KEY=",
    "PORT=",
    "A",
    "=",
    ": ",
    "\"",
    "'",
    "\\",
    "#",
    " ",
    "\n",
    "\n",
    "\r\n",
    "x9y8z7",
    "é",
    "export ",
    "1",
    "\0",
    "-----BEGIN A-----",
    "-----END A-----",
    "key is ",
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn unmasking_an_untouched_file_gives_its_bytes(file in soup(PIECES, 25)) {
        let masked = mask(file.as_bytes(), SALT);
        prop_assert_eq!(unmask(&masked.bytes, &masked.secrets), Ok(file.into_bytes()));
    }

    #[test]
    fn a_value_is_hidden_whatever_surrounds_it(before in soup(PIECES, 12), after in soup(PIECES, 12)) {
        let masked = mask(format!("{before}\nTOKEN=Zq81LmPw0{after}").as_bytes(), SALT);
        prop_assert!(!String::from_utf8_lossy(&masked.bytes).contains("Zq81LmPw0"));
    }
}
