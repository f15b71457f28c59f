//! Follows whether this is a Fission in which a write to a Function does harm.

use std::time::Duration;

use autofission_core::plan::WriteTo;

use super::Config;
use crate::{
    client::{Api, ApiError, FUNCTION_VERSIONS_WARNING, has_function_versions},
    telemetry::LogOnce,
};

/// Fission can be upgraded, or installed, while Autofission runs.
const RECHECK: Duration = Duration::from_mins(1);
const RETRY: Duration = Duration::from_millis(500);

/// Where ceilings are to go now.
pub async fn write_to(
    config: &Config,
    api: &Api,
    warning: &mut LogOnce,
) -> Result<WriteTo, ApiError> {
    if !config.write_to_is_auto && config.settings.write_to == WriteTo::Hpa {
        return Ok(WriteTo::Hpa);
    }
    let has_versions = has_function_versions(api).await?;
    if has_versions && !config.write_to_is_auto {
        warning.warn(FUNCTION_VERSIONS_WARNING);
    }
    Ok(if has_versions && config.write_to_is_auto { WriteTo::Hpa } else { WriteTo::Function })
}

/// Returns once that is another place. `proceed` is called after each try that does not say so.
pub async fn until_write_to_changes(config: &Config, api: &Api, proceed: impl Fn()) -> WriteTo {
    let mut warning = LogOnce::default();
    loop {
        let pause = match write_to(config, api, &mut warning).await {
            Ok(wanted) if wanted != config.settings.write_to => return wanted,
            // The watchers tell of an outage.
            Err(error) if error.is_transient() => error.backoff(0).max(RETRY),
            _ => RECHECK,
        };
        proceed();
        tokio::time::sleep(pause).await;
    }
}
