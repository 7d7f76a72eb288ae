//! The little of the Postgres protocol that Escrow speaks itself: a message is a kind, a length and a body.

pub(super) const IDLE: &[u8] = b"Z\0\0\0\x05I";

pub(super) fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    let length = u32::try_from(body.len() + 4).unwrap_or(u32::MAX);
    [&[kind][..], &length.to_be_bytes(), body].concat()
}

pub(super) fn query(sql: &str) -> Vec<u8> {
    message(b'Q', &[sql.as_bytes(), b"\0"].concat())
}

/// Rolls back whatever is open. A Sync would commit a statement that was left midway, so an error comes first.
pub(super) fn abandon() -> Vec<u8> {
    [message(b'D', b"Sescrow has no such statement\0"), message(b'S', b""), query("ROLLBACK")]
        .concat()
}

/// An error after which the connection is closed.
pub(super) fn fatal(code: &str, text: &str) -> Vec<u8> {
    message(b'E', format!("SFATAL\0VFATAL\0C{code}\0M{}\0\0", text.replace('\0', " ")).as_bytes())
}

fn messages(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (&kind, rest) = bytes.split_first()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (body, rest) =
            rest.split_at_checked((u32::from_be_bytes(*length) as usize).checked_sub(4)?)?;
        bytes = rest;
        Some((kind, body))
    })
}

/// Whether the server waits for a new transaction after `answer`.
pub(super) fn ends_idle(answer: &[u8]) -> bool {
    messages(answer).last() == Some((b'Z', b"I"))
}

/// The first value of the last row in `answer`, or the server's error.
pub(super) fn last_value(answer: &[u8]) -> Result<String, String> {
    let mut value = "".into();
    for (kind, body) in messages(answer) {
        match (kind, body) {
            (b'E', _) => {
                let text = body.split(|byte| *byte == 0).find_map(|field| field.strip_prefix(b"M"));
                return Err(String::from_utf8_lossy(text.unwrap_or_default()).into_owned());
            }
            (b'D', [_, _, a, b, c, d, rest @ ..]) => {
                let length = u32::from_be_bytes([*a, *b, *c, *d]) as usize;
                value = String::from_utf8_lossy(rest.get(..length).unwrap_or_default());
            }
            _ => {}
        }
    }
    Ok(value.into_owned())
}
