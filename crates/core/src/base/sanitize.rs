//! Makes text that others wrote safe to show in a terminal, a log or Markdown.
//!
//! Each unsafe character becomes a space, so the words around it stay apart and columns keep their width.
//! JSON, YAML and users' files are data, and must not be sanitized.

use std::borrow::Cow;

/// Whether a character can drive a terminal, start a new line, or reorder the text around it.
pub fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

/// Returns the text as one line with no unsafe character.
pub fn sanitize(text: &str) -> Cow<'_, str> {
    if text.contains(is_unsafe) { text.replace(is_unsafe, " ").into() } else { text.into() }
}

/// Sanitizes each line of a text whose line breaks are to stay.
pub fn sanitize_lines(text: &str) -> String {
    text.replace(|character| character != '\n' && is_unsafe(character), " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_become_spaces() {
        let controls = "\0\t\r\n\u{1b}\u{7f}\u{85}\u{9b}\u{61c}\u{200e}\u{200f}\u{2028}\u{2029}\
            \u{202a}\u{202b}\u{202c}\u{202d}\u{202e}\u{2066}\u{2067}\u{2068}\u{2069}";
        for control in controls.chars() {
            assert_eq!(sanitize(&format!("a{control}b")), "a b", "{control:?}");
        }
        assert_eq!(sanitize_lines("a\u{202e}b\nc\u{2028}d\n"), "a b\nc d\n");
    }

    #[test]
    fn letters_of_any_script_and_their_joiners_stay() {
        let text = "é 名前 \u{5e9}\u{5dd} \u{645}\u{6cc}\u{200c}\u{631}\u{648}\u{645} \u{200d} └──";
        assert_eq!(sanitize(text), text);
    }
}
