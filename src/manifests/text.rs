//! A file's text, however an editor or a shell encoded it.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::walk::is_stdin;

pub fn read(path: &Path, largest_mib: u64) -> Result<String, String> {
    match read_within(path, largest_mib << 20) {
        Ok(Some(text)) => clean(text),
        Ok(None) => Err(format!("it is larger than the limit of {largest_mib} MiB: split it")),
        Err(error) => Err(format!("cannot read it: {error}")),
    }
}

/// `None` if there are more than `max_bytes`.
fn read_within(path: &Path, max_bytes: u64) -> io::Result<Option<String>> {
    let source: Box<dyn Read> = if is_stdin(path) {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        if file.metadata()?.len() > max_bytes {
            return Ok(None);
        }
        Box::new(file)
    };
    let mut source = source.take(max_bytes + 1);
    let text = decode(&mut source)?;
    Ok((source.limit() > 0).then_some(text))
}

/// Invalid bytes are replaced. All that is used is ASCII, so a comment in a legacy encoding does no
/// harm.
fn decode(source: impl Read) -> io::Result<String> {
    let mut text = String::new();
    DecodeReaderBytesBuilder::new()
        .encoding(Some(UTF_8))
        .bom_override(true)
        .build(source)
        .read_to_string(&mut text)?;
    Ok(text)
}

/// What cannot be seen on a line that failed to parse, or on the one before.
pub fn hint(text: &str, line: usize) -> &'static str {
    if text.lines().skip(line.saturating_sub(2)).take(2).any(|line| line.contains('\u{a0}')) {
        ". Replace the no-break space there with a plain one"
    } else {
        ""
    }
}

fn clean(mut text: String) -> Result<String, String> {
    if text.contains('\0') {
        return Err(
            "it is neither UTF-8 nor UTF-16 with a BOM: unpack it, or save it as UTF-8".to_owned()
        );
    }
    // Files that were joined keep a mark each.
    if text.contains('\u{feff}') {
        text = text.replace('\u{feff}', "");
    }
    Ok(text)
}
