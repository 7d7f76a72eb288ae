//! A name server for granted names only, over TCP.
//!
//! Without a mount namespace there is no private hosts file, and a program that ignores the proxy (a
//! database client, say) has to look its host up. No other name is ever looked up, so none carries
//! data out.

use std::io;
use std::net::IpAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Egress;

const HEADER: usize = 12;
const A: u16 = 1;
const AAAA: u16 = 28;
const REFUSED: u8 = 5;

struct Question<'a> {
    name: String,
    kind: u16,
    /// The query up to the question's end, which an answer repeats.
    bytes: &'a [u8],
}

pub(super) async fn answer(egress: &Egress, mut client: TcpStream) -> io::Result<()> {
    loop {
        let mut query = vec![0; client.read_u16().await?.into()];
        client.read_exact(&mut query).await?;
        let question = Question::parse(&query).ok_or(io::ErrorKind::InvalidData)?;
        let reply = question.reply(egress.look_up(&question.name).await);
        client.write_all(&[&(reply.len() as u16).to_be_bytes()[..], &reply].concat()).await?;
    }
}

impl<'a> Question<'a> {
    fn parse(query: &'a [u8]) -> Option<Self> {
        let (mut labels, mut at) = (Vec::new(), HEADER);
        while let length @ 1.. = usize::from(*query.get(at).filter(|_| at < HEADER + 255)?) {
            labels.push(std::str::from_utf8(query.get(at + 1..at + 1 + length)?).ok()?);
            at += 1 + length;
        }
        let bytes = query.get(..at + 5)?;
        let kind = u16::from_be_bytes([bytes[at + 1], bytes[at + 2]]);
        Some(Self { name: labels.join("."), kind, bytes })
    }

    fn reply(&self, addresses: Option<Vec<IpAddr>>) -> Vec<u8> {
        let code = if addresses.is_some() { 0 } else { REFUSED };
        let records = addresses.into_iter().flatten().filter_map(|address| match address {
            IpAddr::V4(address) => (self.kind == A).then(|| address.octets().to_vec()),
            IpAddr::V6(address) => (self.kind == AAAA).then(|| address.octets().to_vec()),
        });
        let records: Vec<Vec<u8>> = records.take(32).collect();
        let mut reply = self.bytes.to_vec();
        // A recursive answer, with one question and these records.
        let counts = [0, 1, 0, records.len() as u8, 0, 0, 0, 0];
        reply[2..HEADER].copy_from_slice(&[&[0x81, 0x80 | code][..], &counts].concat());
        for address in records {
            // The question's name and kind, the Internet class, and no time to live.
            reply.extend([0xc0, HEADER as u8]);
            reply.extend(self.kind.to_be_bytes());
            reply.extend([0, 1, 0, 0, 0, 0, 0, address.len() as u8]);
            reply.extend(address);
        }
        reply
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_is_read_whole_or_not_at_all() {
        let query = b"id\x01\0\0\x01\0\0\0\0\0\0\x02db\x04test\0\0\x01\0\x01";
        assert_eq!(Question::parse(query).map(|found| found.name), Some("db.test".into()));
        assert!((0..query.len()).all(|length| Question::parse(&query[..length]).is_none()));
        assert!(Question::parse(&[1; 4000]).is_none());
    }
}
