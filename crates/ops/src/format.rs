//! Text helpers for messages, shell words and YAML streams.

use anyhow::Result;

/// The words that [`quoted`] has joined.
pub fn unquoted(line: &str) -> Vec<String> {
    let (mut words, mut chars, mut is_open) = (vec![String::new()], line.chars(), false);
    while let Some(c) = chars.next() {
        match c {
            '\'' => is_open = !is_open,
            ' ' if !is_open => words.push(String::new()),
            '\\' if !is_open => words.last_mut().into_iter().for_each(|word| word.extend(chars.next())),
            _ => words.last_mut().into_iter().for_each(|word| word.push(c)),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

/// `3 namespaces`, `1 copy`.
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        _ => format!("{number} {noun}s"),
    }
}

/// A word as a shell needs it.
pub fn quoted(word: &str) -> String {
    match !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=/.:,@".contains(c)) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// `; did you mean …?`, or else `otherwise`.
pub fn hint<T: AsRef<str>>(wanted: &str, known: impl IntoIterator<Item = T>, otherwise: &str) -> String {
    match pleach_netpol::near(wanted, known) {
        near if near.is_empty() => otherwise.into(),
        near => format!("; did you mean {}?", near.join(" or ")),
    }
}

/// The documents of a YAML stream, each of which is sure to read back as it is.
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
