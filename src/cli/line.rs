//! Text for a terminal, whose only escape codes are our own styles.

use std::ops::Add;

use anstyle::Style;

use autofission_core::model::printable;

/// Any string is escaped as it becomes one. It has no `Display`, so join lines with `+`.
#[derive(Clone, Default, PartialEq)]
pub struct Line(String);

impl Line {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<T: AsRef<str>> From<T> for Line {
    fn from(text: T) -> Self {
        Self(printable(text.as_ref()).into_owned())
    }
}

impl<T: Into<Line>> Add<T> for Line {
    type Output = Self;

    fn add(self, other: T) -> Self {
        Self(self.0 + other.into().as_str())
    }
}

/// The stream drops styles where they are not wanted.
pub fn styled(style: Style, text: impl Into<Line>) -> Line {
    Line(format!("{style}{}{style:#}", text.into().as_str()))
}
