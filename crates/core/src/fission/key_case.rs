//! Fission reads YAML with Go's decoder, which takes the names of fields in any case.

use serde_json::Value;

/// Their keys are the user's.
const OPEN_MAPS: [&str; 8] = [
    "labels",
    "annotations",
    "nodeSelector",
    "matchLabels",
    "data",
    "requests",
    "limits",
    "overhead",
];

/// Every field that is read of a Function, an Environment or a Pod spec.
const FIELDS: &str = "\
    apiVersion kind metadata name generateName namespace labels annotations uid spec \
    environment package packageref secrets configmaps idletimeout functionTimeout \
    InvokeStrategy StrategyType ExecutionStrategy ExecutorType MinScale MaxScale TargetCPUPercent \
    hpaMetrics type resource containerResource target averageUtilization \
    version poolsize terminationGracePeriod runtime builder container podspec \
    containers initContainers image env ports volumeMounts volumeDevices restartPolicy \
    containerPort hostPort hostIP protocol resources requests limits claims overhead \
    nodeName nodeSelector hostNetwork hostPID hostIPC serviceAccount serviceAccountName \
    schedulerName runtimeClassName priorityClassName priority preemptionPolicy \
    activeDeadlineSeconds terminationGracePeriodSeconds resourceClaims schedulingGates \
    tolerations key operator value effect tolerationSeconds \
    affinity nodeAffinity podAffinity podAntiAffinity weight preference podAffinityTerm \
    requiredDuringSchedulingIgnoredDuringExecution preferredDuringSchedulingIgnoredDuringExecution \
    nodeSelectorTerms matchExpressions matchFields matchLabels values topologyKey labelSelector \
    namespaces namespaceSelector matchLabelKeys mismatchLabelKeys \
    topologySpreadConstraints whenUnsatisfiable maxSkew minDomains nodeAffinityPolicy nodeTaintsPolicy \
    volumes hostPath persistentVolumeClaim claimName ephemeral volumeClaimTemplate storageClassName \
    volumeAttributesClassName accessModes volumeMode volumeName selector \
    awsElasticBlockStore azureDisk cinder gcePersistentDisk iscsi portworxVolume rbd \
    volumeID pdName diskURI iqn pool monitors readOnly";

/// The field's own spelling. An unknown key stays as it is.
pub fn field_name(key: &str) -> &str {
    FIELDS.split(' ').find(|field| field.eq_ignore_ascii_case(key)).unwrap_or(key)
}

pub fn is_open_map(field: &str) -> bool {
    OPEN_MAPS.contains(&field)
}

pub(super) fn with_field_names(value: Value) -> Value {
    let member = |(key, value): (String, Value)| {
        let field = field_name(&key);
        (field.to_owned(), if is_open_map(field) { value } else { with_field_names(value) })
    };
    match value {
        Value::Object(members) => members.into_iter().map(member).collect(),
        Value::Array(items) => items.into_iter().map(with_field_names).collect(),
        scalar => scalar,
    }
}
