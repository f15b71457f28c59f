//! Where a Function's Service must lead.

use super::obstacle::NoDrain;
use crate::model::{Pod, PodSpec, TargetPort};

/// `drain` is what its next replica gets. `None` leaves the Service as it is.
pub fn wanted_target<'a>(
    drain: &Result<(), NoDrain>,
    pods: impl Iterator<Item = &'a Pod>,
) -> Option<TargetPort> {
    let live = pods.filter(|pod| !pod.terminating);
    let specs: Vec<&PodSpec> = live.filter_map(|pod| pod.info.spec.as_deref()).collect();
    // By the name, the router would not reach some replica at all.
    let name_leads_nowhere = matches!(
        drain,
        Err(NoDrain::Unnamed | NoDrain::IngressPolicy(_) | NoDrain::EgressPolicy(_))
    ) || specs.iter().any(|spec| !spec.has_port_name());
    if name_leads_nowhere {
        Some(TargetPort::Number)
    } else if drain.is_ok() || specs.iter().any(|spec| spec.has_drain()) {
        Some(TargetPort::Name)
    } else {
        None
    }
}
