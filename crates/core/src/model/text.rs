//! Text from an object, made safe for a terminal, a log or a shell.

use std::{borrow::Cow, fmt::Write};

/// Whether the character can command a terminal, begin a line, reorder text or hide in it.
pub fn is_unprintable(character: char) -> bool {
    let is_bidi_control = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{206f}'
    );
    let has_no_width = matches!(character, '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}');
    let is_other_space = character.is_whitespace() && character != ' ';
    character.is_control() || is_bidi_control || has_no_width || is_other_space
}

/// Spells each unprintable character as `\n` or `\u001b`, which JSON and YAML read back as it was.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if character == '\n' {
            escaped.push_str("\\n");
        } else if is_unprintable(character) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

/// One printable argument of a command, which is neither shell syntax nor a flag.
pub fn shell_word(text: &str) -> String {
    let mut word = printable(text).into_owned();
    // Quotes do not keep a program from reading a flag. No valid name begins with a dash.
    if word.starts_with('-') {
        word.replace_range(..1, "\\u002d");
    }
    // Quoting fails only on a NUL, which is unprintable.
    shlex::try_quote(&word).unwrap_or_default().into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_what_is_not_text_is_escaped() {
        let ordinary = r#"naïve हिन्दी 日本語 "a" \n"#;
        assert_eq!(printable(ordinary), ordinary);
        let escaped = printable("a\n\r\x1b[2J\u{9b}\u{202e}\u{2028}");
        assert_eq!(escaped, r"a\n\u000d\u001b[2J\u009b\u202e\u2028");
        assert_eq!(shell_word("hello-1.a"), "hello-1.a");
    }

    proptest! {
        #[test]
        fn json_keeps_its_value(characters: Vec<char>) {
            let text = String::from_iter(characters);
            let json = serde_json::to_string(&text).unwrap();
            let escaped = printable(&json);
            prop_assert!(!escaped.contains(is_unprintable));
            prop_assert_eq!(serde_json::from_str::<String>(&escaped).unwrap(), text);
        }

        #[test]
        fn any_text_is_one_argument_and_no_flag(text in "[-a '\"$;`!\\\\\n\0\u{202e}]{0,8}") {
            let word = shell_word(&text);
            prop_assert!(!word.contains(is_unprintable));
            let arguments = shlex::split(&word).unwrap();
            prop_assert_eq!(arguments.len(), 1);
            prop_assert!(!arguments[0].starts_with('-'));
        }
    }
}
