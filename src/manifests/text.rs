//! A file's text, however an editor or a shell encoded it.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

pub fn read(path: &Path, largest_mib: u64) -> Result<String, String> {
    let (limit, mut bytes) = (largest_mib << 20, Vec::new());
    let size = if super::walk::is_stdin(path) {
        io::stdin().take(limit + 1).read_to_end(&mut bytes).map(|size| size as u64)
    } else {
        File::open(path).and_then(|file| match file.metadata()?.len() {
            size if size > limit => Ok(size),
            _ => file.take(limit + 1).read_to_end(&mut bytes).map(|size| size as u64),
        })
    };
    match size {
        Ok(size) if size > limit => {
            Err(format!("it is larger than the limit of {largest_mib} MiB: split it"))
        }
        Ok(_) => decode(bytes),
        Err(error) => Err(format!("cannot read it: {error}")),
    }
}

/// What cannot be seen on a line that failed to parse, or on the one before.
pub fn hint(text: &str, line: usize) -> &'static str {
    if text.lines().skip(line.saturating_sub(2)).take(2).any(|line| line.contains('\u{a0}')) {
        ". Replace the no-break space there with a plain one"
    } else {
        ""
    }
}

fn decode(bytes: Vec<u8>) -> Result<String, String> {
    let wide = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    let mut text = match *bytes {
        [0xFF, 0xFE, ..] | [1..=255, 0, ..] => wide(u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=255, ..] => wide(u16::from_be_bytes),
        // All that is read is ASCII, so a comment in a legacy encoding does no harm.
        _ => String::from_utf8(bytes)
            .unwrap_or_else(|e| String::from_utf8_lossy(e.as_bytes()).into()),
    };
    text.truncate(text.trim_end_matches('\u{1a}').len());
    if text.contains('\0') {
        return Err("it is not text in UTF-8 or UTF-16: unpack it, or save it as UTF-8".to_owned());
    }
    // Files that were joined keep a mark each.
    if text.contains('\u{feff}') {
        text = text.replace('\u{feff}', "");
    }
    Ok(text)
}
