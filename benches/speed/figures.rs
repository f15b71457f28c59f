//! Collects the figures of both sizes, and prints them as Markdown tables.

use std::{fmt, time::Duration};

#[derive(Default)]
pub struct Figures(Vec<Line>);

struct Line {
    row: String,
    label: String,
    /// At a tenth, and at the full size.
    values: [Option<f64>; 2],
}

/// Takes the figures of one row at one size.
pub struct Sheet<'a> {
    figures: &'a mut Figures,
    row: String,
    full: bool,
}

impl Figures {
    pub fn sheet(&mut self, row: String, full: bool) -> Sheet<'_> {
        eprintln!("{row}, at {}", if full { "the full size" } else { "a tenth" });
        Sheet { figures: self, row, full }
    }
}

impl Sheet<'_> {
    /// The label ends with the unit.
    pub fn put(&mut self, label: impl Into<String>, value: f64) {
        let label = label.into();
        let lines = &mut self.figures.0;
        eprintln!("  {label}: {}", rounded(value));
        let known = lines.iter().position(|line| line.row == self.row && line.label == label);
        let index = known.unwrap_or_else(|| {
            lines.push(Line { row: self.row.clone(), label, values: [None; 2] });
            lines.len() - 1
        });
        lines[index].values[usize::from(self.full)] = Some(value);
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for lines in self.0.chunk_by(|a, b| a.row == b.row) {
            writeln!(f, "\n| `{}` | A tenth | Full size |\n|---|--:|--:|", lines[0].row)?;
            for Line { label, values, .. } in lines {
                let tenth = values[0].map(rounded).unwrap_or_default();
                let full = values[1].map(rounded).unwrap_or_default();
                writeln!(f, "| {label} | {tenth} | {full} |")?;
            }
        }
        Ok(())
    }
}

fn rounded(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().filter(|bound| value.abs() < **bound).count();
    if value.fract() == 0.0 { value.to_string() } else { format!("{value:.decimals$}") }
}

pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent / 100).min(sorted.len() - 1)]
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    percentile(&Vec::from_iter(samples), 50)
}

pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
