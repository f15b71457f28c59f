//! Bounds the pages of metrics that are held for clients that read slowly, or not at all.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use bytes::Bytes;
use parking_lot::Mutex;

/// A pair of Prometheus servers never has to share one.
const MAX_PAGES: usize = 2;
/// Prometheus' default `scrape_timeout`.
const TIME_TO_READ: Duration = Duration::from_secs(10);
const CHUNK_BYTES: usize = 32 << 10;

/// Those that are being sent, oldest first.
#[derive(Default)]
pub struct Pages(Mutex<VecDeque<Weak<Page>>>);

pub struct Page {
    made: Instant,
    length: usize,
    /// Emptied when a newer page takes its place.
    text: Mutex<String>,
}

impl Pages {
    /// A new page, unless too many are being sent that are still in time. Then the newest of them.
    pub fn open(&self, now: Instant, encode: impl FnOnce() -> String) -> Arc<Page> {
        let mut pages = self.0.lock();
        pages.retain(|page| page.strong_count() > 0);
        if pages.len() >= MAX_PAGES
            && let Some(oldest) = pages.front().and_then(Weak::upgrade)
            && let Some(newest) = pages.back().and_then(Weak::upgrade)
        {
            if now.duration_since(oldest.made) < TIME_TO_READ {
                return newest;
            }
            *oldest.text.lock() = String::new();
            pages.pop_front();
        }
        let text = encode();
        let page = Arc::new(Page { made: now, length: text.len(), text: Mutex::new(text) });
        pages.push_back(Arc::downgrade(&page));
        page
    }
}

impl Page {
    pub fn length(&self) -> usize {
        self.length
    }

    /// Each is a copy, so that a connection's buffer does not keep the whole text.
    pub fn chunks(self: Arc<Self>) -> impl Iterator<Item = io::Result<Bytes>> {
        (0..self.length).step_by(CHUNK_BYTES).map(move |start| {
            let end = self.length.min(start + CHUNK_BYTES);
            let text = self.text.lock();
            let chunk = text.as_bytes().get(start..end).ok_or(io::ErrorKind::TimedOut)?;
            Ok(Bytes::copy_from_slice(chunk))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(page: &Arc<Page>) -> Option<Vec<u8>> {
        let chunks: io::Result<Vec<_>> = page.clone().chunks().collect();
        Some(chunks.ok()?.concat())
    }

    #[test]
    fn each_scrape_that_is_read_gets_a_whole_new_page() {
        let pages = Pages::default();
        for number in 0..5 {
            let text = number.to_string().repeat(CHUNK_BYTES * number + 1);
            assert_eq!(read(&pages.open(Instant::now(), || text.clone())), Some(text.into_bytes()));
        }
    }

    #[test]
    fn scrapes_that_stall_share_two_pages_and_lose_them_after_10_s() {
        let pages = Pages::default();
        let start = Instant::now();
        let stalled: Vec<_> =
            (0..30).map(|number| pages.open(start, || number.to_string())).collect();
        assert_eq!(read(&stalled[0]).unwrap(), b"0");
        assert_eq!(read(&stalled[29]).unwrap(), b"1");

        let later = pages.open(start + TIME_TO_READ, || "new".to_owned());
        assert_eq!(read(&later).unwrap(), b"new");
        assert_eq!(read(&stalled[0]), None);
    }
}
