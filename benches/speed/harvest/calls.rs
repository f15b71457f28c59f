//! The calls that Functions get. Times are seconds since the measurement began.

use std::{
    collections::{HashMap, VecDeque},
    path::Path,
};

use fastrand::Rng;

pub const FUNCTIONS: [&str; 2] = ["encode", "index"];
/// The replicas that a replay keeps busy on average: about two thirds of the idle room.
const MEAN_DEMAND: f64 = 22.0;
/// The percentiles of a function's duration that a trace gives.
const PERCENTILES: [u32; 7] = [0, 1, 25, 50, 75, 99, 100];

#[derive(Clone, Copy)]
pub struct Call {
    pub arrival: f64,
    pub duration: f64,
}

pub enum Load {
    /// It never empties, and each call takes 0.3 to 2 s.
    Backlog,
    /// For each Function, in the order of arrival.
    Replay([VecDeque<Call>; 2]),
}

/// The calls that one Function has yet to begin.
pub enum Queue {
    Backlog(Rng),
    Replay(VecDeque<Call>),
}

/// One function of a trace.
struct Row {
    calls_by_minute: Vec<f64>,
    /// In seconds, at each of the percentiles.
    durations: [f64; 7],
}

impl Load {
    /// The trace's functions are dealt out to the Functions, and all counts are scaled by one factor.
    pub fn replay(trace: Option<&Path>, minutes: u32, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let rows = match trace {
            Some(directory) => read(directory, minutes as usize),
            None => (0..100).map(|_| Row::seeded(minutes, &mut rng)).collect(),
        };
        let busy: f64 = rows
            .iter()
            .map(|row| row.calls_by_minute.iter().sum::<f64>() * row.mean_duration())
            .sum();
        assert!(
            busy > 0.0,
            "the trace has no call in its first {minutes} minutes: pass more --minutes"
        );
        let factor = MEAN_DEMAND * f64::from(minutes) * 60.0 / busy;

        let mut calls = [Vec::new(), Vec::new()];
        for (index, row) in rows.iter().enumerate() {
            for (minute, count) in row.calls_by_minute.iter().enumerate() {
                let mut left = count * factor + rng.f64();
                while left >= 1.0 {
                    left -= 1.0;
                    let arrival = (minute as f64 + rng.f64()) * 60.0;
                    calls[index % 2].push(Call { arrival, duration: row.duration(rng.f64()) });
                }
            }
        }
        Self::Replay(calls.map(|mut calls| {
            calls.sort_by(|a, b| a.arrival.total_cmp(&b.arrival));
            calls.into()
        }))
    }

    pub fn queue(&self, function: usize, seed: u64) -> Queue {
        match self {
            Self::Backlog => Queue::Backlog(Rng::with_seed(seed + function as u64)),
            Self::Replay(calls) => Queue::Replay(calls[function].clone()),
        }
    }
}

impl Queue {
    pub fn next(&mut self, now: f64) -> Option<Call> {
        match self {
            Self::Backlog(rng) => Some(Call { arrival: f64::MIN, duration: 0.3 + rng.f64() * 1.7 }),
            Self::Replay(calls) => calls.pop_front_if(|call| call.arrival <= now),
        }
    }
}

impl Row {
    /// Calls of 10 ms to 10 s, in bursts.
    fn seeded(minutes: u32, rng: &mut Rng) -> Self {
        let typical = 10f64.powf(rng.f64() * 3.0 - 2.0);
        let rate = 10f64.powf(rng.f64() * 2.0) / typical.sqrt();
        let calls_by_minute =
            (0..minutes).map(|_| if rng.u8(..5) == 0 { rate * 5.0 } else { rate });
        let durations = [0.1, 0.2, 0.7, 1.0, 1.4, 3.0, 5.0].map(|factor| factor * typical);
        Self { calls_by_minute: calls_by_minute.collect(), durations }
    }

    /// `rank` is from 0 to 1.
    fn duration(&self, rank: f64) -> f64 {
        let ranks = PERCENTILES.map(|percent| f64::from(percent) / 100.0);
        let above = ranks.iter().position(|each| *each > rank).unwrap_or(6);
        let part = (rank - ranks[above - 1]) / (ranks[above] - ranks[above - 1]);
        self.durations[above - 1] + part * (self.durations[above] - self.durations[above - 1])
    }

    fn mean_duration(&self) -> f64 {
        (0..1000).map(|step| self.duration((f64::from(step) + 0.5) / 1000.0)).sum::<f64>() / 1000.0
    }
}

/// A function without durations is left out, as some are in the whole trace.
fn read(directory: &Path, minutes: usize) -> Vec<Row> {
    let durations: HashMap<_, _> =
        table(&directory.join("durations.csv"), |column| column.starts_with("percentile_Average_"))
            .into_iter()
            .collect();
    let mut rows = Vec::new();
    for (function, mut calls_by_minute) in
        table(&directory.join("invocations.csv"), |column| column.parse::<u32>().is_ok())
    {
        let Some(milliseconds) = durations.get(&function) else { continue };
        let milliseconds = <[f64; 7]>::try_from(milliseconds.as_slice())
            .expect("durations.csv has seven columns percentile_Average_N");
        calls_by_minute.truncate(minutes);
        rows.push(Row {
            calls_by_minute,
            durations: milliseconds.map(|value| value.max(1.0) / 1000.0),
        });
    }
    rows
}

/// Each row's `HashFunction`, and its numbers in the chosen columns.
fn table(path: &Path, is_chosen: fn(&str) -> bool) -> Vec<(String, Vec<f64>)> {
    let fail = |cause: &dyn std::fmt::Display| -> ! {
        eprintln!(
            "error: cannot read {}: {cause}. Pass a folder in the format of Azure's trace of 2019",
            path.display()
        );
        std::process::exit(2)
    };
    let reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_path(path);
    let mut reader = reader.unwrap_or_else(|error| fail(&error));
    let columns = reader.headers().unwrap_or_else(|error| fail(&error)).clone();
    let key = columns.iter().position(|column| column == "HashFunction");
    let key = key.unwrap_or_else(|| fail(&"it has no column HashFunction"));
    let read_row = |record: csv::Result<csv::StringRecord>| {
        let record = record.unwrap_or_else(|error| fail(&error));
        let cells = record.iter().zip(&columns).filter(|(_, column)| is_chosen(column));
        let numbers = cells.map(|(cell, column)| {
            cell.parse().unwrap_or_else(|_| fail(&format!("column {column} has no number")))
        });
        (record[key].to_owned(), numbers.collect())
    };
    reader.records().map(read_row).collect()
}
