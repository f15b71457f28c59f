//! The way to the terminal for whatever may hold text from an object.

use std::{
    fmt,
    io::{self, Write},
};

use textwrap::{Options, WordSplitter, core::display_width};

use super::line::Line;

/// It is no [`Write`], so that nothing reaches the stream but as a [`Line`].
pub struct Printer(Box<dyn Write>);

impl Printer {
    pub fn stdout() -> Self {
        Self(Box::new(anstream::stdout()))
    }

    pub fn stderr() -> Self {
        Self(Box::new(anstream::stderr()))
    }

    pub fn line(&mut self, line: impl Into<Line>) -> io::Result<()> {
        writeln!(self.0, "{}", line.into().as_str())
    }

    /// For `writeln!`, whose own newline is the only one that ends a line.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments) -> io::Result<()> {
        let text = arguments.to_string();
        self.line(text.strip_suffix('\n').unwrap_or(&text))
    }

    /// Writes `text` after `lead`, and wraps it under its own start if that leaves room.
    pub fn paragraph(&mut self, lead: impl Into<Line>, text: impl Into<Line>) -> io::Result<()> {
        let lead = lead.into();
        let lead = lead.as_str();
        // A wrapped line that began with a prompt would look like a remedy.
        let text = text.into().as_str().replace("$ ", "\\$ ");
        // textwrap gives an empty text no indent, which would lose the lead.
        if text.is_empty() {
            return writeln!(self.0, "{}", lead.trim_end());
        }
        let columns = columns();
        let lead_width = display_width(lead);
        let indent = " ".repeat(if lead_width > columns / 4 * 3 { 4 } else { lead_width });
        // Names and flags stay whole, so that they can be copied.
        let options = Options::new(columns)
            .initial_indent(lead)
            .subsequent_indent(&indent)
            .break_words(false)
            .word_splitter(WordSplitter::NoHyphenation);
        for line in textwrap::wrap(&text, options) {
            writeln!(self.0, "{}", line.trim_end())?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn warn(message: impl fmt::Display) {
    let _ = writeln!(Printer::stderr(), "warning: {message}");
}

/// Lines in a pipe stay whole, for `grep`.
fn columns() -> usize {
    let stated = std::env::var("COLUMNS").ok().and_then(|text| text.parse().ok());
    match stated.or_else(terminal_width) {
        Some(columns) => columns.max(40),
        None => usize::MAX,
    }
}

fn terminal_width() -> Option<usize> {
    let (width, _) = terminal_size::terminal_size_of(io::stdout())?;
    Some(width.0.into())
}
