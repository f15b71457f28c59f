//! Whether this is a Fission in which a write to a Function does harm.

use serde::Deserialize;

use super::{api::Api, error::ApiError};

pub const FUNCTION_VERSIONS_WARNING: &str = "this Fission has the functionversions CRD. There a write \
    to a Function's MaxScale can evict rollback history, and shrink or delete a busy workload. Use \
    --write-to=auto or --write-to=hpa, the chart's controller.writeTo";

#[derive(Deserialize)]
struct Discovery {
    #[serde(default)]
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    name: String,
}

/// Asks discovery, which needs no role.
pub async fn has_function_versions(api: &Api) -> Result<bool, ApiError> {
    let discovery: Discovery = match api.get("/apis/fission.io/v1").await {
        Err(error) if error.code() == Some(404) => return Ok(false),
        reply => reply?,
    };
    Ok(discovery.resources.iter().any(|resource| resource.name == "functionversions"))
}
