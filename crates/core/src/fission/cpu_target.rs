//! The CPU use at which a Function's HPA aims.

use serde::Deserialize;

use crate::model::Name;

/// One of `hpaMetrics`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metric {
    resource: Option<Box<Source>>,
    container_resource: Option<Box<Source>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Source {
    name: Name,
    target: Target,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Target {
    average_utilization: Option<i64>,
}

/// In percent of the request. `None` if none is stated, or another metric can scale it up too.
pub fn cpu_target_percent(target_cpu_percent: i64, metrics: &[Metric]) -> Option<u32> {
    let mut targets = vec![target_cpu_percent];
    for metric in metrics {
        let source = metric.resource.as_ref().or(metric.container_resource.as_ref());
        targets.push(source.filter(|source| source.name == "cpu")?.target.average_utilization?);
    }
    targets.into_iter().filter(|target| *target > 0).min()?.try_into().ok()
}
