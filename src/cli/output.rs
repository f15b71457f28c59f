//! Tables, paragraphs and machine formats.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use autofission_core::model::Quantity;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const OWN: Style = AnsiColor::Cyan.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Wide,
    Json,
    Yaml,
}

impl Format {
    /// Writes `value` if this is a machine format, and returns whether it is.
    pub fn serialize(self, out: &mut impl Write, value: &impl Serialize) -> io::Result<bool> {
        let text = match self {
            Self::Json => serde_json::to_string_pretty(value)? + "\n",
            Self::Yaml => serde_saphyr::to_string(value).map_err(io::Error::other)?,
            Self::Text | Self::Wide => return Ok(false),
        };
        out.write_all(text.as_bytes()).map(|()| true)
    }
}

/// The stream drops styles where they are not wanted.
pub fn styled(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

fn width(text: &str) -> usize {
    anstream::adapter::strip_str(text).map(|part| part.chars().count()).sum()
}

/// Lines in a pipe stay whole, for `grep`.
fn columns() -> usize {
    let stated = std::env::var("COLUMNS").ok().and_then(|text| text.parse().ok());
    let measured =
        || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
    stated.or_else(measured).map_or(usize::MAX, |columns: usize| columns.max(40))
}

/// Writes `text` after `lead`, and wraps it under its own start.
pub fn paragraph(out: &mut impl Write, lead: &str, text: &str) -> io::Result<()> {
    let (columns, mut indent) = (columns(), width(lead));
    let (mut line, mut used, mut first) = (lead.to_owned(), indent, true);
    if indent > columns / 4 * 3 {
        indent = 4;
    }
    for word in text.split(' ') {
        if !first && used + 1 + width(word) > columns {
            writeln!(out, "{line}")?;
            (line, used) = (" ".repeat(indent), indent);
        } else if !first {
            line.push(' ');
            used += 1;
        }
        line.push_str(word);
        (used, first) = (used + width(word), false);
    }
    writeln!(out, "{}", line.trim_end())
}

/// The first row is the header.
pub struct Table(pub Vec<Vec<String>>);

impl Table {
    pub fn new<'a>(header: impl IntoIterator<Item = &'a str>) -> Self {
        Self(vec![header.into_iter().map(|title| styled(DIM, title)).collect()])
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.0.push(cells.into_iter().collect());
    }

    pub fn write(&self, out: &mut impl Write, indent: &str) -> io::Result<()> {
        self.write_rows(out, indent, |_| true)
    }

    /// Only the last column wraps.
    pub fn write_rows(
        &self,
        out: &mut impl Write,
        indent: &str,
        wanted: impl Fn(&[String]) -> bool,
    ) -> io::Result<()> {
        let widest =
            |at: usize| self.0.iter().filter_map(|row| row.get(at)).map(|cell| width(cell)).max();
        let widths: Vec<usize> = (0..).map_while(widest).collect();
        for row in self.0.iter().filter(|row| wanted(row)) {
            let Some((last, cells)) = row.split_last() else { continue };
            let mut lead = indent.to_owned();
            for (cell, widest) in cells.iter().zip(&widths) {
                lead.push_str(cell);
                lead.push_str(&" ".repeat(widest + 2 - width(cell)));
            }
            paragraph(out, &lead, last)?;
        }
        Ok(())
    }
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// `after`, with what it was before if that differs.
pub fn change(before: Option<String>, after: String) -> String {
    match before {
        Some(before) if before != after => styled(BOLD, format!("{before} -> {after}")),
        _ => after,
    }
}

pub fn plural(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// An amount in the scheduler's units, as a Kubernetes quantity.
pub fn exact(resource: &str, amount: i128) -> String {
    Quantity::from_amount(resource, amount).to_string()
}

/// The same for a reader, rounded down to one decimal.
pub fn rough(resource: &str, amount: i128) -> String {
    let bytes = [(1 << 40, "Ti"), (1 << 30, "Gi"), (1 << 20, "Mi"), (1 << 10, "Ki")];
    let units: &[(i128, &str)] = match resource {
        "cpu" => &[(1000, "")],
        "memory" | "ephemeral-storage" => &bytes,
        _ if autofission_core::model::is_huge_pages(resource) => &bytes,
        _ => return amount.to_string(),
    };
    match units
        .iter()
        .find(|(size, _)| amount >= *size)
        .map(|(size, unit)| (amount * 10 / size, unit))
    {
        Some((tenths, unit)) if tenths % 10 == 0 => format!("{}{unit}", tenths / 10),
        Some((tenths, unit)) => format!("{}.{}{unit}", tenths / 10, tenths % 10),
        None => exact(resource, amount),
    }
}
