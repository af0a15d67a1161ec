//! Text helpers for messages, shell words and YAML streams.

use anyhow::Result;

/// Splits a line of words that were quoted with [`quoted`].
pub fn unquoted(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut chars = line.chars();
    let mut is_open = false;
    while let Some(c) = chars.next() {
        match c {
            '\'' => is_open = !is_open,
            ' ' if !is_open => words.push(std::mem::take(&mut word)),
            '\\' if !is_open => word.extend(chars.next()),
            _ => word.push(c),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

/// Formats a number with its noun, such as `3 namespaces` or `1 copy`.
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        _ => format!("{number} {noun}s"),
    }
}

/// Quotes a word for a shell, if it needs that.
pub fn quoted(word: &str) -> String {
    match !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=/.:,@".contains(c)) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// Returns `; did you mean …?` with the known names nearest to `wanted`, or `otherwise` if none is near.
pub fn hint<T: AsRef<str>>(wanted: &str, known: impl IntoIterator<Item = T>, otherwise: &str) -> String {
    match pleach_netpol::near(wanted, known) {
        near if near.is_empty() => otherwise.into(),
        near => format!("; did you mean {}?", near.join(" or ")),
    }
}

/// Renders a YAML stream. An object that would not read back unchanged from YAML is written as JSON.
pub fn documents(objects: &[serde_json::Value]) -> Result<String> {
    let mut stream = String::new();
    for object in objects {
        let yaml = serde_saphyr::to_string(object)?;
        let faithful = pleach_manifest::parse("", &yaml, |read| read.value == *object) == [Ok(true)];
        stream +=
            &format!("---\n{}", if faithful { yaml } else { serde_json::to_string_pretty(object)? + "\n" });
    }
    Ok(stream)
}
