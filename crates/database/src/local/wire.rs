//! Encodes and decodes messages of the Postgres protocol. A message is a kind, a length and a body.
//!
//! `postgres-protocol` does the client's side. It cannot write a server's messages, so those are framed here.

use bytes::BytesMut;
use escrow_sql::Undelivered;
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::{self, Header, Message};
use postgres_protocol::message::frontend;

use crate::error::{Error, Result};

pub(super) const IDLE: &[u8] = b"Z\0\0\0\x05I";

pub(super) fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    let length = u32::try_from(body.len() + 4).unwrap_or(u32::MAX);
    [&[kind][..], &length.to_be_bytes(), body].concat()
}

/// An error after which the connection is closed.
pub(super) fn fatal(code: &str, text: &str) -> Vec<u8> {
    message(b'E', format!("SFATAL\0VFATAL\0C{code}\0M{}\0\0", text.replace('\0', " ")).as_bytes())
}

/// Encodes a simple query. It fails if `sql` holds a NUL.
pub(super) fn query(sql: &str) -> Result<BytesMut> {
    let mut buffer = BytesMut::new();
    frontend::query(sql, &mut buffer).map_err(Error::sql)?;
    Ok(buffer)
}

/// Encodes the messages that roll back an open transaction.
///
/// A Sync would commit a statement that was left midway, so a Describe that is bound to fail comes first.
pub(super) fn abandon() -> Result<BytesMut> {
    let mut buffer = BytesMut::new();
    frontend::describe(b'S', "escrow has no such statement", &mut buffer).map_err(Error::sql)?;
    frontend::sync(&mut buffer);
    frontend::query("ROLLBACK", &mut buffer).map_err(Error::sql)?;
    Ok(buffer)
}

/// Yields the kind and the bytes of each whole message. `Message::parse` alone would copy all of a large answer, and
/// would reserve as much memory as a damaged length asks for.
fn messages(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let header = Header::parse(bytes).ok()??;
        let (message, rest) = bytes.split_at_checked(usize::try_from(header.len()).ok()? + 1)?;
        bytes = rest;
        Some((header.tag(), message))
    })
}

/// Returns whether the server has no open transaction after `answer`.
pub(super) fn ends_idle(answer: &[u8]) -> bool {
    messages(answer).last().is_some_and(|(_, message)| message == IDLE)
}

/// Returns the first value of the last row in `answer`, or the server's error.
pub(super) fn last_value(answer: &[u8]) -> Result<String, Undelivered> {
    let garbled =
        |error| Undelivered::NoAnswer(format!("the database's answer makes no sense ({error})"));
    let text =
        |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned();
    let error = messages(answer).find(|(kind, _)| *kind == backend::ERROR_RESPONSE_TAG);
    let last_row = || messages(answer).filter(|(kind, _)| *kind == backend::DATA_ROW_TAG).last();
    let Some((_, bytes)) = error.or_else(last_row) else { return Ok(String::new()) };
    match Message::parse(&mut BytesMut::from(bytes)).map_err(garbled)? {
        Some(Message::ErrorResponse(error)) => {
            let field = error.fields().find(|field| Ok(field.type_() == b'M')).map_err(garbled)?;
            Err(Undelivered::NotRun(text(field.as_ref().map(|field| field.value_bytes()))))
        }
        Some(Message::DataRow(row)) => {
            let first = row.ranges().next().map_err(garbled)?.flatten();
            Ok(text(first.and_then(|range| row.buffer().get(range))))
        }
        _ => Ok(String::new()),
    }
}
