//! Tests that an object converts to the same values in any style, and keeps its comments and line endings.

use fastrand::Rng;

use super::*;

struct Writer {
    rng: Rng,
    step: usize,
    list_step: usize,
    /// The chance, out of 8, that a collection is written in flow style.
    flow_share: u8,
    comments: usize,
}

impl Writer {
    fn comment(&mut self, before: &str, after: &str) -> String {
        if self.rng.u8(..5) > 0 {
            return String::new();
        }
        self.comments += 1;
        format!("{before}# note {}: é{after}", self.comments)
    }

    fn scalar(&mut self, value: &Value) -> String {
        let is_word = |text: &str| {
            text.len() > 5
                && text.starts_with(char::is_alphabetic)
                && text.chars().all(|c| c.is_alphanumeric() || "/.-".contains(c))
        };
        match (value.as_str(), self.rng.u8(..4)) {
            (Some(text), 0) if !text.contains('\n') => format!("'{}'", text.replace('\'', "''")),
            (Some(text), 1 | 2) if is_word(text) => text.into(),
            _ => value.to_string(),
        }
    }

    fn parts<'a>(&mut self, value: &'a Value) -> Vec<(Option<&'a String>, &'a Value)> {
        let mut fields =
            Vec::from_iter(value.as_object().into_iter().flatten().map(|(key, part)| (Some(key), part)));
        self.rng.shuffle(&mut fields);
        fields.into_iter().chain(value.as_array().into_iter().flatten().map(|part| (None, part))).collect()
    }

    fn key(&mut self, key: &str) -> String {
        if key.len() > 3 && self.rng.u8(..8) > 0 { format!("{key}:") } else { format!("{key:?}:") }
    }

    fn flow(&mut self, value: &Value, at: usize) -> String {
        let [open, close] = match value {
            Value::Object(_) => ["{", "}"],
            Value::Array(_) => ["[", "]"],
            _ => return self.scalar(value),
        };
        let parts = self.parts(value);
        let is_spread = self.rng.u8(..3) == 0;
        let mut text = open.to_owned();
        for (index, (key, part)) in parts.iter().enumerate() {
            let key = key.map(|key| self.key(key) + " ").unwrap_or_default();
            let comma = if index + 1 < parts.len() || self.rng.u8(..8) == 0 { "," } else { "" };
            let part = format!("{key}{}{comma}", self.flow(part, at + self.step));
            text += &match is_spread {
                true => format!("\n{}{part}{}", " ".repeat(at + self.step + 1), self.comment(" ", "")),
                false => format!("{}{part}", if index > 0 { " " } else { "" }),
            };
        }
        format!("{text}{}{close}", if is_spread { format!("\n {}", " ".repeat(at)) } else { String::new() })
    }

    fn block(&mut self, value: &Value, at: usize) -> String {
        let margin = " ".repeat(at);
        let mut text = String::new();
        for (key, part) in self.parts(value) {
            text += &self.comment(&margin, "\n");
            text += if self.rng.u8(..12) == 0 { "\n" } else { "" };
            let head = format!("{margin}{}", key.map_or("-".into(), |key| self.key(key)));
            text += &if self.parts(part).is_empty() || self.rng.u8(..8) < self.flow_share {
                format!("{head} {}{}\n", self.flow(part, at), self.comment(" ", ""))
            } else if key.is_some() {
                let step = if part.is_array() { self.list_step } else { self.step };
                format!("{head}{}\n{}", self.comment("  ", ""), self.block(part, at + step))
            } else {
                let below = self.block(part, at + 2);
                if below.trim_start().starts_with('#') || below.starts_with('\n') {
                    format!("{head}\n{below}")
                } else {
                    format!("{head} {}", below.trim_start())
                }
            };
        }
        text
    }
}

fn samples() -> Vec<String> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap();
    let mut paths = Vec::from_iter(
        folder
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.extension().is_some_and(|end| end == "yaml")),
    );
    paths.sort();
    assert_eq!(paths.len(), 24);
    paths
        .iter()
        .map(|path| std::fs::read_to_string(path).unwrap())
        .chain([include_str!("../awkward.yaml").into()])
        .collect()
}

fn comments(text: &str) -> Vec<&str> {
    let each = |line| {
        str::match_indices(line, "# ")
            .map(|(at, _)| &line[at..])
            .find(|comment| !comment.starts_with("# and no comment"))
    };
    let mut all = Vec::from_iter(text.lines().filter_map(each));
    all.sort();
    all
}

#[test]
fn the_samples_keep_every_comment() {
    for text in samples() {
        assert_eq!(comments(&fixed(&text, &settings("1.34"))), comments(&text));
    }
}

#[test]
fn restyled_samples_give_the_same_values() {
    let settings = settings("1.34");
    let seeds = std::env::var("SEEDS").map_or(20, |count| count.parse().unwrap());
    for text in samples() {
        for (old, new) in values(&text).iter().zip(values(&fixed(&text, &settings))) {
            for seed in 0..seeds {
                let mut rng = Rng::with_seed(seed);
                let step = rng.usize(1..5);
                let flow_share = [0, 0, 1, 4][rng.usize(..4)];
                let mut writer =
                    Writer { list_step: step * rng.usize(..2), step, flow_share, comments: 0, rng };
                let mut styled = match seed % 10 {
                    0 => old.to_string(),
                    1 => format!("{old:#}\n"),
                    2 => writer.flow(old, 0),
                    _ => writer.block(old, 0),
                };
                styled.truncate(if seed % 7 == 3 { styled.trim_end().len() } else { styled.len() });
                let is_crlf = seed % 3 == 1;
                styled = if is_crlf { styled.replace('\n', "\r\n") } else { styled };
                let result = fixed(&styled, &settings);
                let context = format!("seed {seed}:\n{styled}\nbecame\n{result}");
                assert_eq!(values(&result), std::slice::from_ref(&new), "{context}");
                assert_eq!(comments(&result), comments(&styled), "{context}");
                assert_eq!(
                    result.matches("\r\n").count(),
                    if is_crlf { result.matches('\n').count() } else { 0 },
                    "{context}"
                );
                assert!(seed % 10 > 1 || serde_json::from_str::<Value>(&result).is_ok(), "{context}");
            }
        }
    }
}

#[test]
fn a_comment_moves_with_its_field_and_new_lines_are_indented_as_the_rest() {
    let old = "kind: Ingress\napiVersion: 'extensions/v1beta1'\n\
        spec:\n    backend:\n        # Above.\n        servicePort: &p 80 # beside\n        serviceName: \
        \"s\"\n";
    let new = fixed(old, &settings("1.34"));
    let lines = Vec::from_iter(new.lines().map(str::trim));
    assert!(
        new.contains("\n                number: &p 80 # beside\n")
            && new.contains("'networking.k8s.io/v1'")
            && new.contains("name: \"s\""),
        "{new}"
    );
    assert!(
        lines.iter().position(|line| *line == "# Above.")
            < lines.iter().position(|line| line.starts_with("number")),
        "{new}"
    );
}
