//! Timestamps, as seconds since 1970 and as RFC 3339 text.

/// Parses an RFC 3339 timestamp into seconds since 1970.
pub fn seconds_at(text: &str) -> Option<i64> {
    text.parse::<jiff::Timestamp>().ok().map(|time| time.as_second())
}

pub fn time_at(seconds: i64) -> String {
    jiff::Timestamp::from_second(seconds).unwrap_or(jiff::Timestamp::MAX).to_string()
}
