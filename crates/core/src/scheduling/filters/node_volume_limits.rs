//! A node takes no more volumes of a CSI driver than its CSINode allows.

use std::sync::Arc;

use crate::{
    ledger::Catalog,
    model::{CsiVolume, HashMap, HashSet, Key, Name, PodInfo, Volume, Volumes},
    scheduling::{
        filter::{Context, Effect, Filter, Input, Locality, NodeInfo},
        index::ClusterIndex,
        node_fit::{FitLimit, NodeFit, NodeReason, saturating_count},
        signature::Signature,
        volume_claims::{self, PvcState},
    },
};

pub static TOO_MANY_VOLUMES: NodeReason = NodeReason {
    describe: |_| "can attach no more volumes".to_owned(),
    remedy: "Move Pods with volumes off {nodes}.",
    effort: 70,
    keeps_running_replicas: false,
};

#[derive(Clone)]
pub struct NodeVolumeLimits {
    needs: Arc<[Need]>,
    /// By node, the namespaces and volumes of the Pods that are not bound yet.
    assumed: HashMap<usize, Vec<(Name, Volumes)>>,
    /// By node. Empty unless each replica brings volumes of its own.
    max_replicas: Arc<[Option<u32>]>,
}

/// What the Pod needs of one driver.
struct Need {
    driver: Name,
    /// Attached once, however many Pods use them.
    shared: HashSet<VolumeId>,
    per_pod: usize,
}

#[derive(Clone)]
struct Attachment {
    driver: Name,
    /// `None` for an ephemeral volume that is still to be created.
    id: Option<VolumeId>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum VolumeId {
    Handle(Arc<str>),
    UnboundClaim(Key),
}

impl From<CsiVolume> for Attachment {
    fn from(volume: CsiVolume) -> Self {
        Self { driver: volume.driver, id: Some(VolumeId::Handle(volume.handle)) }
    }
}

/// `name` is that of a bound Pod, which leads to its ephemeral claims.
fn attachments(catalog: &Catalog, pod: &PodInfo, name: Option<&str>) -> Vec<Attachment> {
    let volumes = pod.placement.volumes.iter();
    volumes.filter_map(|volume| attachment(catalog, &pod.namespace, name, volume)).collect()
}

fn attachment(
    catalog: &Catalog,
    namespace: &Name,
    pod_name: Option<&str>,
    volume: &Volume,
) -> Option<Attachment> {
    let claim_name = match volume {
        Volume::Disk(disk) => return disk.as_csi_volume().map(Attachment::from),
        Volume::Claim(name) => Some(name.clone()),
        Volume::Ephemeral(ephemeral) => pod_name.map(|pod| ephemeral.claim_of(pod)),
    };
    // A claim that is being deleted keeps its volume attached.
    let claim = claim_name.and_then(|name| volume_claims::find(catalog, namespace, &name));
    if let Some(volume) = claim.and_then(|claim| catalog.volumes.get(claim.volume.as_ref()?)) {
        return volume.csi.clone().map(Attachment::from);
    }
    match volume_claims::of_volume(catalog, namespace, volume)? {
        PvcState::Bound(volume) => volume.csi.clone().map(Attachment::from),
        PvcState::Unbound(claim) => Some(Attachment {
            driver: claim.driver()?.clone(),
            id: claim.key.map(VolumeId::UnboundClaim),
        }),
        PvcState::Blocked(_) | PvcState::Unknown(_) => None,
    }
}

fn needs(attachments: Vec<Attachment>) -> Vec<Need> {
    let mut needs = Vec::<Need>::new();
    for Attachment { driver, id } in attachments {
        let known = needs.iter().position(|need| need.driver == driver);
        let position = known.unwrap_or(needs.len());
        if known.is_none() {
            needs.push(Need { driver, shared: HashSet::default(), per_pod: 0 });
        }
        let need = &mut needs[position];
        need.per_pod += usize::from(id.is_none());
        need.shared.extend(id);
    }
    needs
}

impl NodeVolumeLimits {
    /// How many such Pods the node's limits leave room for. `None` if they set no bound.
    fn room_on(&self, context: &Context, node_index: usize) -> Option<u32> {
        self.needs.iter().filter_map(|need| self.room_for(need, context, node_index)).min()
    }

    fn room_for(&self, need: &Need, context: &Context, node_index: usize) -> Option<u32> {
        let ClusterIndex { snapshot, volumes: index, .. } = context.cluster;
        let limit = index.driver(snapshot, node_index, &need.driver)?.max_volumes()? as usize;
        let mut named = HashSet::default();
        let mut unnamed = 0;
        for attachment in self.attached(need, context, node_index) {
            if attachment.driver == need.driver {
                unnamed += usize::from(attachment.id.is_none());
                named.extend(attachment.id);
            }
        }
        let free = limit.saturating_sub(named.len() + unnamed);
        let Some(left) = free.checked_sub(need.shared.difference(&named).count()) else {
            return Some(0);
        };
        left.checked_div(need.per_pod).map(saturating_count)
    }

    /// A volume may be listed several times.
    fn attached(&self, need: &Need, context: &Context, node_index: usize) -> Vec<Attachment> {
        let ClusterIndex { snapshot, volumes: index, .. } = context.cluster;
        let entry = &snapshot.nodes[node_index];
        let mut attached = Vec::new();
        for (namespace, volumes) in self.assumed.get(&node_index).into_iter().flatten() {
            let resolve = |volume| attachment(&snapshot.catalog, namespace, None, volume);
            attached.extend(volumes.iter().filter_map(resolve));
        }
        let mut released = HashSet::default();
        for pod in entry.pods.indexed() {
            for attachment in attachments(&snapshot.catalog, &pod.info, Some(&pod.key.name)) {
                // The volumes that replicas share stay attached while they are counted again.
                let is_shared = attachment.id.as_ref().is_some_and(|id| need.shared.contains(id));
                if is_shared || !(context.is_excluded)(pod) {
                    attached.push(attachment);
                } else {
                    released.extend(attachment.id);
                }
            }
        }
        for volume in index.attached_to(snapshot, &entry.node.name) {
            if !released.contains(&VolumeId::Handle(volume.handle.clone())) {
                attached.push(volume.clone().into());
            }
        }
        attached
    }
}

impl Filter for NodeVolumeLimits {
    fn input() -> Input {
        Input::Pods
    }

    fn pre_filter(context: &Context, pod: &PodInfo) -> Option<Self> {
        let catalog = &context.cluster.snapshot.catalog;
        if pod.placement.volumes.is_empty() || catalog.csi_nodes.iter().next().is_none() {
            return None;
        }
        let needs = needs(attachments(catalog, pod, None));
        if needs.is_empty() {
            return None;
        }
        let mut filter =
            Self { needs: needs.into(), assumed: HashMap::default(), max_replicas: Arc::default() };
        for assumed in context.room.assumed_pods.all() {
            if !(context.is_excluded)(&assumed.pod) {
                filter.add_pod(context.cluster, &assumed.pod.info, assumed.node_index);
            }
        }
        let is_template = pod.placement.volumes.ephemeral().any(|volume| volume.claim.is_none());
        if is_template {
            let nodes = 0..context.cluster.node_count();
            filter.max_replicas = nodes.map(|index| filter.room_on(context, index)).collect();
        }
        Some(filter)
    }

    fn filter(&self, context: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        match self.room_on(context, node.index) {
            Some(0) => Err(FitLimit::Rejected(&TOO_MANY_VOLUMES)),
            _ => Ok(()),
        }
    }

    fn add_pod(&mut self, _: &ClusterIndex, pod: &PodInfo, node_index: usize) -> Effect {
        let volumes = &pod.placement.volumes;
        if !volumes.is_empty() {
            let on_node = self.assumed.entry(node_index).or_default();
            on_node.push((pod.namespace.clone(), volumes.clone()));
        }
        Effect::OnlyRejects
    }

    fn max_replicas(&self, node: &NodeInfo) -> Option<NodeFit> {
        let count = self.max_replicas.get(node.index).copied()??;
        Some(NodeFit { count, limit: FitLimit::OtherReplicas })
    }

    /// What `max_replicas` says depends on other Pods, so it is never cached.
    fn signature(&self) -> Option<Signature> {
        self.max_replicas.is_empty().then(|| Signature::of("replicas share their volumes"))
    }

    fn locality(&self) -> Locality<'_> {
        Locality::Node { rejected: None }
    }
}
