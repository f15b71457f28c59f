//! Whether the controller may do all that it needs to.

use futures::future::try_join_all;
use http::Method;
use serde_json::{Value, json};

use super::findings::{Findings, Status};
use crate::{
    cli::installed::Installed,
    client::{Api, ApiError},
};
use autofission_core::{decide::Decisions, fission::PATCH_CONFIG_MAP, ledger::Kind, plan::WriteTo};

/// Without its admission policy, the chart grants no write to Pods or Services unless asked.
const GRANT_WRITES: &str = "--set rbac.create=true --set rbac.patchPods=true";

struct Permission {
    verb: &'static str,
    group: &'static str,
    resource: &'static str,
    /// Empty for all.
    namespace: String,
    name: String,
    /// Without it nothing is written. Without any other, the controller is less exact or slower.
    essential: bool,
}

fn needed(installed: Option<&Installed>, decisions: &Decisions) -> Vec<Permission> {
    let anywhere = |verb, group, resource, essential| Permission {
        verb,
        group,
        resource,
        namespace: String::new(),
        name: String::new(),
        essential,
    };
    let writes_hpas = decisions.plans.settings.write_to == WriteTo::Hpa;
    let write = if writes_hpas {
        anywhere("patch", "autoscaling", "horizontalpodautoscalers", true)
    } else {
        anywhere("patch", "fission.io", "functions", true)
    };
    let mut all = vec![
        write,
        anywhere("get", "fission.io", "environments", false),
        anywhere("patch", "", "pods", false),
        anywhere("create", "events.k8s.io", "events", false),
    ];
    let drains = decisions.plans.settings.tiers.drain_image.is_some();
    if drains {
        all.push(anywhere("patch", "", "services", false));
    }
    if decisions.plans.settings.tiers.are_enabled() {
        all.push(anywhere("delete", "", "pods", false));
    }
    for kind in Kind::ALL {
        if *kind == Kind::Executor || (kind.is_for_drains() && !drains) {
            continue;
        }
        let group = kind.api_version().split_once('/').map_or("", |(group, _)| group);
        let is_essential =
            kind.is_essential() || (writes_hpas && matches!(kind, Kind::Hpa | Kind::Deployment));
        for verb in ["list", "watch"] {
            let mut permission =
                anywhere(verb, group, kind.plural(), is_essential && verb == "list");
            if *kind == Kind::ConfigMap {
                permission.namespace = decisions.plans.settings.fission_namespace.to_string();
                PATCH_CONFIG_MAP.clone_into(&mut permission.name);
            }
            all.push(permission);
        }
    }
    if let Some(installed) = installed
        && installed.cli.controller.leader_elect
    {
        let flags = &installed.cli.controller;
        let namespace = flags.lease_namespace.as_ref().unwrap_or(&installed.key.namespace);
        for verb in ["get", "update", "create"] {
            let mut permission = anywhere(verb, "coordination.k8s.io", "leases", true);
            permission.namespace = namespace.to_string();
            // RBAC cannot restrict a create by name.
            if verb != "create" {
                permission.name = flags.lease_name.to_string();
            }
            all.push(permission);
        }
    }
    all
}

/// Asks about the installed controller's account, or else about the user's own.
async fn is_allowed(
    api: &Api,
    installed: Option<&Installed>,
    permission: &Permission,
) -> Result<bool, ApiError> {
    let Permission { verb, group, resource, namespace, name, .. } = permission;
    let attributes = json!({"verb": verb, "group": group, "resource": resource, "namespace": namespace, "name": name});
    let mut spec = json!({"resourceAttributes": attributes});
    let mut path = "selfsubjectaccessreviews";
    if let Some(Installed { key, service_account, .. }) = installed {
        let namespace = &key.namespace;
        spec["user"] = format!("system:serviceaccount:{namespace}:{service_account}").into();
        spec["groups"] = json!([
            "system:authenticated",
            "system:serviceaccounts",
            format!("system:serviceaccounts:{namespace}")
        ]);
        path = "subjectaccessreviews";
    }
    let path = format!("/apis/authorization.k8s.io/v1/{path}");
    let reply: Value = api.send(Method::POST, &path, &json!({"spec": spec})).await?;
    Ok(reply["status"]["allowed"] == true)
}

pub async fn examine(
    api: &Api,
    installed: Option<&Installed>,
    decisions: &Decisions,
    findings: &mut Findings,
) {
    let unreadable: Vec<_> =
        decisions.plans.catalog.unreadable.iter().map(|kind| kind.description()).collect();
    if !unreadable.is_empty() {
        findings.skip(
            "permissions",
            format!("you may not list {}, so checks go without them", unreadable.join(", ")),
        );
    }
    let needed = needed(installed, decisions);
    let questions = needed.iter().map(|permission| is_allowed(api, installed, permission));
    let answers = match try_join_all(questions).await {
        Ok(answers) => answers,
        Err(error) => {
            return findings
                .skip("permissions", format!("cannot ask for the controller's: {error}"));
        }
    };
    let who = match installed {
        Some(installed) => format!("ServiceAccount {}", installed.service_account),
        None => "your account".to_owned(),
    };
    let mut missing = Vec::new();
    let mut lacks_essential = false;
    if !answers.contains(&false) {
        return findings.ok("permissions", format!("{who} may do all that the controller needs"));
    }
    for (permission, allowed) in needed.iter().zip(answers) {
        if allowed {
            continue;
        }
        // The chart withholds this one on purpose, so it has a remedy of its own.
        if permission.verb == "patch" && permission.resource == "pods" {
            warn_of_unmarked_victims(&who, installed, findings);
        } else {
            missing.push(format!("{} {}", permission.verb, permission.resource));
            lacks_essential |= permission.essential;
        }
    }
    if missing.is_empty() {
        return;
    }
    // A user who only looks needs none of them.
    let status =
        if installed.is_some() && lacks_essential { Status::Failed } else { Status::Warning };
    let is_withheld = |right: &String| matches!(right.as_str(), "patch services" | "delete pods");
    let remedy = match installed {
        Some(installed) if missing.iter().any(is_withheld) => installed.upgrade(GRANT_WRITES),
        Some(installed) => installed.upgrade("--set rbac.create=true"),
        None => "kubectl auth can-i --list".to_owned(),
    };
    let message = format!("{who} may not {}, as the controller would", missing.join(", "));
    findings.add(status, "permissions", message, [remedy]);
}

fn warn_of_unmarked_victims(who: &str, installed: Option<&Installed>, findings: &mut Findings) {
    let message = format!(
        "{who} may not patch pods, so the ReplicaSet chooses which replicas a cut ends. A Pod that \
         needs room on one node may then not start, and its cut is undone. Where no \
         ValidatingAdmissionPolicy confines the account, that right lets it change any Pod"
    );
    let remedy = match installed {
        Some(installed) => installed.upgrade(GRANT_WRITES),
        None => "kubectl auth can-i patch pods -A".to_owned(),
    };
    findings.add(Status::Warning, "permissions", message, [remedy]);
}
