//! A quota's view of replicas that differ in size from the next one.

use std::{borrow::Cow, sync::Arc};

use crate::{
    model::{Pod, PodInfo, PodUsage, Revision, Shared},
    plan::Plan,
};

/// The Pod, at the size for which a quota gets it back. A replica that stays at another size counts
/// as one, and the difference stays charged.
pub fn as_given_back<'a>(pod: &'a Arc<Pod>, plan: &Plan, replica: &PodInfo) -> Cow<'a, Arc<Pod>> {
    let stays_resized = plan.owner.owns(pod)
        && pod.info.usage.effective != replica.usage.effective
        && Revision::stays(pod, plan.deployment.as_deref());
    if !stays_resized {
        return Cow::Borrowed(pod);
    }
    let priority_class = pod.info.usage.priority_class.clone();
    let usage = Shared::new(PodUsage { priority_class, ..PodUsage::clone(&replica.usage) });
    let info = Shared::new(PodInfo { usage, ..PodInfo::clone(&pod.info) });
    Cow::Owned(Arc::new(Pod { info, ..Pod::clone(pod) }))
}
