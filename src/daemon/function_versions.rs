//! The warning against writing Functions in a Fission that has versions of them.

use std::{convert::Infallible, time::Duration};

use super::config::Config;
use crate::client::{Api, FUNCTION_VERSIONS_WARNING, has_function_versions};
use autofission_core::plan::WriteTo;

/// Fission can be upgraded, or installed, while Autofission runs.
const RECHECK: Duration = Duration::from_mins(10);

/// Returns whether there is no need to ask again.
pub async fn warn_once(config: &Config, api: &Api) -> bool {
    if config.settings.write_to == WriteTo::Hpa {
        return true;
    }
    let has_versions = has_function_versions(api).await.unwrap_or_else(|error| {
        tracing::debug!("cannot ask which CRDs Fission has: {error}");
        false
    });
    if has_versions {
        tracing::warn!("{FUNCTION_VERSIONS_WARNING}");
    }
    has_versions
}

pub async fn warn_when_they_appear(config: &Config, api: &Api) -> Infallible {
    while !warn_once(config, api).await {
        tokio::time::sleep(RECHECK).await;
    }
    std::future::pending().await
}
