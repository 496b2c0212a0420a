//! What the commands print for people and for scripts.
//!
//! A command builds a [`Screen`] of [`Line`]s and [`Table`]s, and [`Output::print`] writes that or
//! JSON. Text is cleaned as it enters a line, so nothing in an object can steer the terminal.

mod line;
mod progress;
mod table;
mod words;

use std::env;
use std::io::{self, IsTerminal, Write};

use serde::Serialize;

pub use line::{Line, Style, clean};
pub use progress::Progress;
pub use table::Table;
pub(crate) use words::{counted, listed};

/// The value of `-o`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    /// For people.
    #[default]
    Text,
    /// For scripts.
    Json,
}

impl Output {
    /// Prints `value` as JSON, or what `describe` writes about it.
    pub fn print(
        self,
        value: &impl Serialize,
        describe: impl FnOnce(&mut Screen),
    ) -> Result<Reader, PrintError> {
        match self {
            Self::Json => print(&format!("{}\n", json(serde_json::to_string_pretty(value)?))),
            Self::Text => {
                let mut screen = Screen::stdout();
                describe(&mut screen);
                screen.print()
            }
        }
    }
}

/// Prints `value` as one line of JSON, for commands that go on printing.
pub fn print_json_line(value: &impl Serialize) -> Result<Reader, PrintError> {
    print(&format!("{}\n", json(serde_json::to_string(value)?)))
}

/// JSON escapes only ASCII's control characters, and terminals obey others too.
fn json(encoded: String) -> String {
    let is_left = |letter: char| letter != '\n' && line::steers(letter);
    if !encoded.contains(is_left) {
        return encoded;
    }
    let escape = |letter| format!("\\u{:04x}", u32::from(letter));
    encoded.chars().map(|it| if is_left(it) { escape(it) } else { it.into() }).collect()
}

/// Why an answer was not printed.
#[derive(Debug, thiserror::Error)]
pub enum PrintError {
    /// Standard output failed, as on a full disk.
    #[error("cannot print: {0}")]
    Write(#[from] io::Error),
    /// The answer has no form in JSON.
    #[error("cannot print as JSON: {0}")]
    Json(#[from] serde_json::Error),
}

/// Whether anyone still reads standard output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    /// All was written.
    Present,
    /// The pipe is closed, as after `| head`. That is no error, but a reason to stop.
    Gone,
}

/// Writes `text` to standard output as it is.
pub fn print(text: &str) -> Result<Reader, PrintError> {
    write(&mut io::stdout().lock(), text)
}

fn write(to: &mut impl Write, text: &str) -> Result<Reader, PrintError> {
    match to.write_all(text.as_bytes()).and_then(|()| to.flush()) {
        Ok(()) => Ok(Reader::Present),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(Reader::Gone),
        Err(error) => Err(error.into()),
    }
}

/// Whether `stream` is a terminal that understands escape sequences.
fn is_interactive(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Text for people, gathered to be printed at once.
#[derive(Debug)]
pub struct Screen {
    text: String,
    coloured: bool,
}

impl Screen {
    /// Coloured if standard output is a terminal, unless `NO_COLOR` is set and not empty.
    pub fn stdout() -> Self {
        let allowed = env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self { text: String::new(), coloured: allowed && is_interactive(&io::stdout()) }
    }

    /// Never coloured.
    pub fn plain() -> Self {
        Self { text: String::new(), coloured: false }
    }

    /// Adds a line.
    pub fn line(&mut self, line: impl Into<Line>) {
        line.into().write(&mut self.text, self.coloured);
        self.text.push('\n');
    }

    /// Adds an empty line, except at the top or after another.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Adds a table.
    pub fn table(&mut self, table: Table) {
        table.into_lines().for_each(|line| self.line(line));
    }

    /// What has been added.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Writes it all to standard output.
    pub fn print(self) -> Result<Reader, PrintError> {
        print(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_objects_text_cannot_steer_the_terminal() {
        let name = "a\x1b[2J\r\n\u{9b}\u{202e}é";
        let mut screen = Screen { text: String::new(), coloured: true };
        screen.line(Style::Bad.of("no").plain(name));
        assert_eq!(screen.text(), "\x1b[1;31mno\x1b[0ma\\u{1b}[2J\\r\\n\\u{9b}\\u{202e}é\n");

        let encoded = json(serde_json::to_string(name).unwrap());
        assert_eq!(encoded, r#""a\u001b[2J\r\n\u009b\u202eé""#);
        assert_eq!(serde_json::from_str::<String>(&encoded).unwrap(), name);
    }

    #[test]
    fn columns_line_up_whatever_the_style_and_script() {
        let mut table = Table::new(["NAME", "LAG", "NOTE"]).right(1).indent(1);
        table.row([Style::Good.of("東京"), "1200".into(), "".into()]);
        table.row(["envoy-a", "7", "late"]);
        let mut screen = Screen::plain();
        screen.table(table);
        assert_eq!(screen.text(), " NAME      LAG  NOTE\n 東京     1200\n envoy-a     7  late\n");
    }

    #[test]
    fn a_closed_pipe_is_no_error_but_a_full_disk_is() {
        let mut closed = io::pipe().unwrap().1;
        assert_eq!(write(&mut closed, "text").unwrap(), Reader::Gone);
        assert!(write(&mut &mut [0_u8; 2][..], "text").is_err());
    }
}
