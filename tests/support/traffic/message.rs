//! As much of HTTP/1.1 as the stand-ins speak, so that they share no code with the drain.

use std::io::{self, BufRead};

/// A request or a response.
#[derive(Debug)]
pub struct Message {
    /// Without the empty line that ends it.
    pub head: String,
    pub body: Vec<u8>,
}

impl Message {
    /// With a body only if it has a `Content-Length`.
    pub fn read(from: &mut impl BufRead) -> io::Result<Self> {
        let mut message = Self::read_head(from)?;
        let length = message.header("content-length").map_or(0, |text| text.parse().unwrap());
        message.body.resize(length, 0);
        from.read_exact(&mut message.body)?;
        Ok(message)
    }

    pub fn read_head(from: &mut impl BufRead) -> io::Result<Self> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if from.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        head.truncate(head.len() - 2);
        Ok(Self { head, body: Vec::new() })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// A response's status code.
    pub fn status(&self) -> &str {
        self.head.split(' ').nth(1).unwrap_or_default()
    }

    pub fn closes(&self) -> bool {
        self.header("connection") == Some("close")
    }
}
