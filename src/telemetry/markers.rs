//! The marker files that `--probe` reads.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use super::log::LogOnce;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Marker {
    /// The last pass had no error
    Readiness,
    /// Passes are running
    Liveness,
}

pub struct Markers {
    directory: PathBuf,
    failure_log: LogOnce,
}

impl Marker {
    pub fn is_fresh(self, directory: &Path, max_age: Duration) -> bool {
        let modified = fs::metadata(self.path(directory)).and_then(|file| file.modified());
        modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age <= max_age))
    }

    fn path(self, directory: &Path) -> PathBuf {
        directory.join(match self {
            Self::Readiness => "ready",
            Self::Liveness => "live",
        })
    }
}

impl Markers {
    /// Removes the markers of an earlier run.
    pub fn reset(directory: &Path) -> io::Result<Self> {
        fs::create_dir_all(directory)?;
        for marker in [Marker::Readiness, Marker::Liveness] {
            match fs::remove_file(marker.path(directory)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(Self { directory: directory.to_owned(), failure_log: LogOnce::default() })
    }

    pub fn touch(&mut self, marker: Marker) {
        if let Err(error) = self.try_touch(marker) {
            let directory = self.directory.display();
            self.failure_log.warn(format!(
                "cannot write markers in {directory}: {error}. Set --state-directory"
            ));
        }
    }

    fn try_touch(&self, marker: Marker) -> io::Result<()> {
        let path = marker.path(&self.directory);
        let mut options = fs::File::options();
        options.create(true).append(true);
        let file = options.open(&path).or_else(|_| {
            // Something may have swept the temporary directory.
            fs::create_dir_all(&self.directory)?;
            options.open(&path)
        })?;
        file.set_modified(SystemTime::now())
    }
}
