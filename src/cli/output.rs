//! Tables, numbers and machine formats.

use std::io;

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use textwrap::core::display_width;

use super::{
    line::{Line, styled},
    printer::Printer,
};
use autofission_core::model::{Quantity, is_huge_pages, printable};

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
    pub fn serialize(self, out: &mut Printer, value: &impl Serialize) -> io::Result<bool> {
        let text = match self {
            Self::Json => serde_json::to_string_pretty(value)?,
            Self::Yaml => {
                // A block shows a value's newlines as they are, and knows no escapes.
                let prefer_block_scalars =
                    !printable(&serde_json::to_string(value)?).contains('\\');
                let options =
                    serde_saphyr::ser_options! { prefer_block_scalars: prefer_block_scalars };
                serde_saphyr::to_string_with_options(value, options).map_err(io::Error::other)?
            }
            Self::Text | Self::Wide => return Ok(false),
        };
        for line in text.lines() {
            out.line(line)?;
        }
        Ok(true)
    }
}

/// The first row is the header.
pub struct Table(pub Vec<Vec<Line>>);

impl Table {
    pub fn new<'a>(header: impl IntoIterator<Item = &'a str>) -> Self {
        Self(vec![header.into_iter().map(|title| styled(DIM, title)).collect()])
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item: Into<Line>>) {
        self.0.push(cells.into_iter().map(Into::into).collect());
    }

    pub fn write(&self, out: &mut Printer, indent: &str) -> io::Result<()> {
        self.write_rows(out, indent, |_| true)
    }

    fn column_widths(&self) -> Vec<usize> {
        let mut widths = Vec::new();
        for row in &self.0 {
            widths.resize(widths.len().max(row.len()), 0);
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = display_width(cell.as_str()).max(*width);
            }
        }
        widths
    }

    /// Only the last column wraps.
    pub fn write_rows(
        &self,
        out: &mut Printer,
        indent: &str,
        wanted: impl Fn(&[Line]) -> bool,
    ) -> io::Result<()> {
        let widths = self.column_widths();
        for row in self.0.iter().filter(|row| wanted(row)) {
            let Some((last, cells)) = row.split_last() else { continue };
            let mut lead = Line::from(indent);
            for (cell, widest) in cells.iter().zip(&widths) {
                let padding = " ".repeat(widest + 2 - display_width(cell.as_str()));
                lead = lead + cell.clone() + padding;
            }
            out.paragraph(lead, last.clone())?;
        }
        Ok(())
    }
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// `after`, with what it was before if that differs.
pub fn change(before: Option<String>, after: String) -> Line {
    match before {
        Some(before) if before != after => styled(BOLD, format!("{before} -> {after}")),
        _ => after.into(),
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
    let is_bytes = matches!(resource, "memory" | "ephemeral-storage") || is_huge_pages(resource);
    let units: &[(i128, &str)] = if resource == "cpu" {
        &[(1000, "")]
    } else if is_bytes {
        &bytes
    } else {
        return amount.to_string();
    };
    let Some((size, unit)) = units.iter().find(|(size, _)| amount >= *size) else {
        return exact(resource, amount);
    };
    let tenths = amount * 10 / size;
    match tenths % 10 {
        0 => format!("{}{unit}", tenths / 10),
        decimal => format!("{}.{decimal}{unit}", tenths / 10),
    }
}
