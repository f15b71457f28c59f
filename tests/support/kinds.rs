//! The kinds that the client knows, and their paths.

pub struct Kind {
    pub name: &'static str,
    pub api_version: &'static str,
    plural: &'static str,
    pub namespaced: bool,
}

const fn namespaced(name: &'static str, api_version: &'static str, plural: &'static str) -> Kind {
    Kind { name, api_version, plural, namespaced: true }
}

const fn global(name: &'static str, api_version: &'static str, plural: &'static str) -> Kind {
    Kind { name, api_version, plural, namespaced: false }
}

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const FLOW_CONTROL: &str = "flowcontrol.apiserver.k8s.io/v1";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// In the order of wiping: what could block a deletion first, what contains the rest last.
pub const KINDS: &[Kind] = &[
    global("MutatingWebhookConfiguration", ADMISSION, "mutatingwebhookconfigurations"),
    global("ValidatingWebhookConfiguration", ADMISSION, "validatingwebhookconfigurations"),
    global("ValidatingAdmissionPolicyBinding", ADMISSION, "validatingadmissionpolicybindings"),
    global("ValidatingAdmissionPolicy", ADMISSION, "validatingadmissionpolicies"),
    global("FlowSchema", FLOW_CONTROL, "flowschemas"),
    global("PriorityLevelConfiguration", FLOW_CONTROL, "prioritylevelconfigurations"),
    namespaced("Function", "fission.io/v1", "functions"),
    namespaced("Environment", "fission.io/v1", "environments"),
    namespaced("Certificate", "cert-manager.io/v1", "certificates"),
    namespaced("Issuer", "cert-manager.io/v1", "issuers"),
    namespaced("HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers"),
    namespaced("Deployment", "apps/v1", "deployments"),
    namespaced("DaemonSet", "apps/v1", "daemonsets"),
    namespaced("StatefulSet", "apps/v1", "statefulsets"),
    namespaced("ControllerRevision", "apps/v1", "controllerrevisions"),
    namespaced("ReplicationController", "v1", "replicationcontrollers"),
    namespaced("ReplicaSet", "apps/v1", "replicasets"),
    namespaced("Job", "batch/v1", "jobs"),
    namespaced("Pod", "v1", "pods"),
    namespaced("Service", "v1", "services"),
    namespaced("EndpointSlice", "discovery.k8s.io/v1", "endpointslices"),
    namespaced("ConfigMap", "v1", "configmaps"),
    namespaced("Secret", "v1", "secrets"),
    namespaced("ServiceAccount", "v1", "serviceaccounts"),
    namespaced("LimitRange", "v1", "limitranges"),
    namespaced("ResourceQuota", "v1", "resourcequotas"),
    namespaced("Event", "events.k8s.io/v1", "events"),
    namespaced("Lease", "coordination.k8s.io/v1", "leases"),
    namespaced("NetworkPolicy", "networking.k8s.io/v1", "networkpolicies"),
    namespaced("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets"),
    namespaced("RoleBinding", RBAC, "rolebindings"),
    namespaced("Role", RBAC, "roles"),
    global("ClusterRoleBinding", RBAC, "clusterrolebindings"),
    global("ClusterRole", RBAC, "clusterroles"),
    global("APIService", "apiregistration.k8s.io/v1", "apiservices"),
    namespaced("PersistentVolumeClaim", "v1", "persistentvolumeclaims"),
    global("PersistentVolume", "v1", "persistentvolumes"),
    global("StorageClass", "storage.k8s.io/v1", "storageclasses"),
    global("CSINode", "storage.k8s.io/v1", "csinodes"),
    global("VolumeAttachment", "storage.k8s.io/v1", "volumeattachments"),
    global("DeviceClass", "resource.k8s.io/v1", "deviceclasses"),
    global("Node", "v1", "nodes"),
    global("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses"),
    global("RuntimeClass", "node.k8s.io/v1", "runtimeclasses"),
    global("Namespace", "v1", "namespaces"),
    global("CustomResourceDefinition", "apiextensions.k8s.io/v1", "customresourcedefinitions"),
];

impl Kind {
    pub fn named(name: &str) -> &'static Self {
        let found = KINDS.iter().find(|kind| kind.name == name);
        found.unwrap_or_else(|| panic!("add {name} to KINDS in tests/support/kinds.rs"))
    }

    /// Without a namespace, the collection spans them all.
    pub fn collection(&self, namespace: Option<&str>) -> String {
        let root = if self.api_version == "v1" { "api" } else { "apis" };
        let scope = namespace.filter(|_| self.namespaced);
        let scope = scope.map(|name| format!("namespaces/{name}/")).unwrap_or_default();
        format!("/{root}/{}/{scope}{}", self.api_version, self.plural)
    }
}
