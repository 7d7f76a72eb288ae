//! When a request is tried again, and after how long.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use reqwest::header::HeaderMap;

use crate::error::Problem;

const TRIES: u32 = 4;
/// Past this many seconds the user is told how long to wait instead.
const LONGEST_WAIT: u64 = 20;
/// No limit lasts this many seconds, so a larger number is a point in time.
const A_YEAR: u64 = 365 * 24 * 3600;

/// The wait before one more try, if there is to be one. Only a `repeatable` request may have arrived already.
pub(crate) fn wait(problem: &Problem, tried: u32, repeatable: bool) -> Option<Duration> {
    if tried >= TRIES {
        return None;
    }
    match problem {
        Problem::RateLimited(Some(seconds)) => {
            (*seconds <= LONGEST_WAIT).then(|| Duration::from_secs(*seconds))
        }
        Problem::RateLimited(None) => Some(Duration::from_secs(1 << tried)),
        Problem::Outage(_) | Problem::Unanswered(_) if repeatable => {
            Some(Duration::from_millis(125 << tried))
        }
        _ => None,
    }
}

/// The seconds until a rate limit ends, however the service says it.
pub(crate) fn limited_for(headers: &HeaderMap) -> Option<u64> {
    let header = |name| headers.get(name)?.to_str().ok();
    let until = |time: SystemTime| {
        time.duration_since(SystemTime::now()).map_or(0, |left| left.as_secs() + 1)
    };
    if let Some(after) = header("retry-after") {
        return after.parse().ok().or_else(|| httpdate::parse_http_date(after).ok().map(until));
    }
    match header("x-ratelimit-reset")?.parse().ok()? {
        seconds @ ..A_YEAR => Some(seconds),
        time => UNIX_EPOCH.checked_add(Duration::from_secs(time)).map(until),
    }
}
