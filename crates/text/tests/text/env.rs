use escrow_text::Redactor;
use escrow_text::decode;
use escrow_text::env::is_env_file;
use escrow_text::secrets::{
    self, Masked, SecretFile, UnmaskError, contains_placeholder, is_private_key,
    is_private_key_file, secrets_in_file,
};
use proptest::prelude::*;

use crate::support::{SAVES, seeded, soup};

const SALT: &[u8] = b"salt";

const FILE: &str = "\
# Database settings, see https://example.com/docs
PORT=3000
API_URL=\"http://localhost:8080/api\"
EMPTY=
export API_KEY = 'caché hidden' # the key was hid3en!99
DATABASE_URL=postgres://me:hidden-pw@db/app
A_TOKEN=hidden#hidden
B_PASS: hidden
PRIVATE_KEY=\"hidden
C=hidden\\\"
hidden\"
# OLD_TOKEN=hidden
# the old password is hidden
";

const SHOWN: &str = "\
# Database settings, see https://example.com/docs
PORT=3000
API_URL=\"http://localhost:8080/api\"
EMPTY=
export API_KEY = '█' # the key was █
DATABASE_URL=postgres://me:█@db/app
A_TOKEN=█
B_PASS: █
PRIVATE_KEY=\"█\"
# OLD_TOKEN=█
# the old password is █";

fn mask(bytes: &[u8], salt: &[u8]) -> Masked {
    secrets::mask(SecretFile::ENV, bytes, salt)
}

fn unmask(bytes: &[u8], secrets: &[secrets::Secret]) -> Result<Vec<u8>, UnmaskError> {
    secrets::unmask(bytes, secrets).map(|it| it.bytes)
}

fn placeholder_of(value: &str, salt: &[u8]) -> String {
    String::from_utf8(mask(format!("TOKEN={value}").as_bytes(), salt).bytes).unwrap().split_off(6)
}

#[test]
fn secrets_are_hidden_and_come_back_however_the_file_was_saved() {
    for (name, save) in SAVES {
        let masked = mask(&save(FILE), SALT);
        let text = decode(&masked.bytes).unwrap().lf_text().into_owned();
        let mut pieces = text.split("ESCROW_SECRET_");
        let shown = pieces.next().unwrap().to_owned()
            + &pieces.map(|it| format!("█{}", &it[20..])).collect::<String>();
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
    assert_eq!(placeholder_of("x", SALT), placeholder_of("x", SALT));
    assert_ne!(placeholder_of("x", SALT), placeholder_of("y", SALT));
    assert_ne!(placeholder_of("x", SALT), placeholder_of("x", b"other"));
    assert_eq!(placeholder_of("x", SALT).len(), placeholder_of("a much longer value", SALT).len());
}

#[test]
fn a_placeholder_has_the_shape_of_its_value() {
    let shaped = |value: &str| {
        Some(placeholder_of(value, SALT)).filter(|it| it.len() == value.len()).unwrap()
    };
    assert!(shaped(&"3b7c".repeat(16)).bytes().all(|it| it.is_ascii_hexdigit()));
    assert_eq!(
        shaped("6f1c2a9e-3b7d-4e58-a0c4-92d5e8b1f367").split('-').map(str::len).collect::<Vec<_>>(),
        [8, 4, 4, 4, 12]
    );
    assert!(shaped("sk_test_51Nq7madeupHb6Jc3Yd5Ue1Fg").starts_with("sk_test_"));
    let base64 = shaped("kP3vX9mQ2rT7wY4zB8nC1dF6gH0jL5sA+uE/iO3pR9c=");
    assert!(base64.strip_suffix('=').unwrap().bytes().all(|it| it.is_ascii_alphanumeric()));
    assert!(placeholder_of("739104", SALT).parse::<i64>().is_ok());
}

#[test]
fn a_guessable_secret_is_redacted_only_beside_its_name() {
    let file = b"DB_PASSWORD=postgres\nUSER=admin\nDB_PASS=sunflower\nDB=pg://u:s3cr3t@h\n";
    let redactor = Redactor::new(secrets_in_file(SecretFile::ENV, file));
    let text = "postgres admin sunflower s3cr3t DB_PASS=sunflower {'db_pass': 'sunflower'} DB_PASS=sunflowers";
    let expected = "postgres admin sunflower █ DB_PASS=█ {'db_pass': '█'} DB_PASS=sunflowers";
    assert_eq!(redactor.redact(text).replace(escrow_text::REDACTED, "█"), expected);
    let mut stream = redactor.stream();
    let streamed: String = text.chars().map(|it| stream.push(&it.to_string())).collect();
    assert_eq!(streamed + &stream.finish(), redactor.redact(text));
}

#[test]
fn a_placeholder_of_the_first_format_still_becomes_its_value() {
    let known = secrets::version_1_secrets(b"KEY='a b'\n", SALT);
    let staged = b"NEW=1\nKEY=ESCROW_SECRET_2753faf6c63425c185c4\n";
    assert_eq!(unmask(staged, &known).unwrap(), b"NEW=1\nKEY='a b'\n");
}

fn restore(staged: &str) -> Result<String, UnmaskError> {
    let secrets = mask(b"TOKEN='a b'\n", SALT).secrets;
    let staged = staged.replace('█', &placeholder_of("a b", SALT));
    unmask(staged.as_bytes(), &secrets).map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn variables_can_be_added_quoted_and_commented_out() {
    assert_eq!(restore("NEW=1\nexport KEY=\"█\"\n").unwrap(), "NEW=1\nexport KEY='a b'\n");
    assert_eq!(restore("# KEY=█\n").unwrap(), "# KEY='a b'\n");
}

#[test]
fn a_placeholder_that_has_lost_digits_is_refused() {
    assert_eq!(restore("\nKEY=ESCROW_SECRET_0123abc"), Err(UnmaskError::Damaged { line: 2 }));
}

#[test]
fn a_value_of_several_lines_cannot_be_commented_out_by_its_first() {
    let masked = mask(b"TOKEN='a\nb'\n", SALT);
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
    "://",
    "@",
    ":",
    ";",
    "<",
    ">",
    "[",
    "{",
    "(",
    "password",
    "- ",
    "|",
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn unmasking_an_untouched_file_gives_its_bytes(file in soup(PIECES, 25)) {
        let masked = mask(file.as_bytes(), SALT);
        prop_assert_eq!(unmask(&masked.bytes, &masked.secrets), Ok(file.into_bytes()));
    }

    #[test]
    fn any_file_of_settings_comes_back_whole(file in soup(PIECES, 30)) {
        for name in ["secrets.yml", "secrets.json", "secrets.ini", "credentials", ".netrc", ".pgpass"] {
            let masked = secrets::mask(SecretFile::named("", name).unwrap(), file.as_bytes(), SALT);
            prop_assert_eq!(unmask(&masked.bytes, &masked.secrets), Ok(file.clone().into_bytes()));
        }
    }

    #[test]
    fn a_value_is_hidden_whatever_surrounds_it(before in soup(PIECES, 12), after in soup(PIECES, 12)) {
        let masked = mask(format!("{before}\nTOKEN=Zq81LmPw0{after}").as_bytes(), SALT);
        prop_assert!(!String::from_utf8_lossy(&masked.bytes).contains("Zq81LmPw0"));
    }
}
