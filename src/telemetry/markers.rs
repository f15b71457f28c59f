//! The marker files that `--probe` reads.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use super::LogOnce;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Marker {
    /// The last pass had no error
    Readiness,
    /// Passes are running
    Liveness,
}

pub struct Markers {
    directory: PathBuf,
    trouble: LogOnce,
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
        Ok(Self { directory: directory.to_owned(), trouble: LogOnce::default() })
    }

    pub fn touch(&mut self, marker: Marker) {
        let path = marker.path(&self.directory);
        let open = || fs::File::options().create(true).append(true).open(&path);
        // Something may have swept the temporary directory.
        let file = open().or_else(|_| fs::create_dir_all(&self.directory).and_then(|()| open()));
        if let Err(error) = file.and_then(|file| file.set_modified(SystemTime::now())) {
            let directory = self.directory.display();
            self.trouble.warn(format!(
                "cannot write markers in {directory}: {error}. Set --state-directory"
            ));
        }
    }
}
