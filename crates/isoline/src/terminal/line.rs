//! One line of styled text.

use std::borrow::Cow;
use std::fmt::Display;

use unicode_width::UnicodeWidthStr;

/// What a piece of text means. Words must say the same, since colour is often off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Nothing special.
    Plain,
    /// A heading, or the main point.
    Strong,
    /// A detail.
    Faint,
    /// A label, a name or a suggestion.
    Accent,
    /// All is well.
    Good,
    /// It works, but needs a look.
    Warning,
    /// It is broken.
    Bad,
}

impl Style {
    /// A line that starts with `text` in this style.
    pub fn of(self, text: impl Display) -> Line {
        Line::default().with(self, text)
    }

    fn code(self) -> Option<&'static str> {
        match self {
            Self::Plain => None,
            Self::Strong => Some("1"),
            Self::Faint => Some("2"),
            Self::Accent => Some("36"),
            Self::Good => Some("32"),
            Self::Warning => Some("1;33"),
            Self::Bad => Some("1;31"),
        }
    }
}

/// A line, or a cell of a table. Whatever enters it is [`clean`]ed, line breaks included.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line(Vec<(Style, String)>);

impl Line {
    /// Goes on with `text` in `style`.
    #[must_use]
    pub fn with(mut self, style: Style, text: impl Display) -> Self {
        let text = clean(&text.to_string()).into_owned();
        if !text.is_empty() {
            self.0.push((style, text));
        }
        self
    }

    /// Goes on with `text`, unstyled.
    #[must_use]
    pub fn plain(self, text: impl Display) -> Self {
        self.with(Style::Plain, text)
    }

    /// Goes on with all of `rest`.
    #[must_use]
    pub fn then(mut self, rest: Self) -> Self {
        self.0.extend(rest.0);
        self
    }

    /// How many columns of a terminal it takes.
    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    pub(super) fn write(&self, to: &mut String, coloured: bool) {
        for (style, text) in &self.0 {
            match style.code().filter(|_| coloured) {
                Some(code) => to.extend(["\x1b[", code, "m", text, "\x1b[0m"]),
                None => to.push_str(text),
            }
        }
    }
}

impl From<&str> for Line {
    fn from(text: &str) -> Self {
        Style::Plain.of(text)
    }
}

impl From<String> for Line {
    fn from(text: String) -> Self {
        Style::Plain.of(text)
    }
}

/// Spells out the characters that a terminal would obey instead of showing, as `\n` or `\u{1b}`.
pub fn clean(text: &str) -> Cow<'_, str> {
    if !text.contains(steers) {
        return text.into();
    }
    let shown = |it: char| if steers(it) { it.escape_default().to_string() } else { it.into() };
    text.chars().map(shown).collect::<String>().into()
}

/// Control characters, and those that break a line or reverse its direction.
pub(super) fn steers(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
