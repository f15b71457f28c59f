//! Service accounts, their tokens and their permissions.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::client::Client;
use super::objects::{Object, object};
use super::plane::ControlPlane;
use super::wait::eventually;

pub struct Account {
    pub token: String,
    pub kubeconfig: PathBuf,
    pub api: Client,
}

/// All that the Python tool's chart grants.
pub fn peer_rules() -> Value {
    json!([
        {"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list"]},
        {"apiGroups": ["fission.io"], "resources": ["environments"], "verbs": ["list"]},
        {"apiGroups": ["fission.io"], "resources": ["functions"], "verbs": ["list", "patch"]},
    ])
}

impl ControlPlane {
    /// Signs in as an existing ServiceAccount, whose namespace becomes the kubeconfig's.
    pub fn sign_in(&self, namespace: &str, name: &str) -> Account {
        let path = Client::path_of(&object("ServiceAccount", name).in_namespace(namespace));
        let reply = self.api.request("POST", &(path + "/token"), &json!({"spec": {}})).ok();
        let token = reply.text("/status/token").to_owned();
        let kubeconfig = self.kubeconfig_for(self.port, &token);
        let mut config: Value =
            serde_json::from_slice(&std::fs::read(&kubeconfig).unwrap()).unwrap();
        config["contexts"][0]["context"]["namespace"] = namespace.into();
        std::fs::write(&kubeconfig, config.to_string()).unwrap();
        let api = Client { http: self.api.http.with_token(&token) };
        eventually("the token to be accepted", || api.http.answers("/api"));
        Account { token, kubeconfig, api }
    }

    /// A new ServiceAccount in `fission`, bound to a cluster role of its name with these rules.
    pub fn account(&self, name: &str, rules: &Value) -> Account {
        self.api.load(&[
            object("ServiceAccount", name).in_namespace("fission"),
            object("ClusterRole", name).with(json!({"rules": rules})),
            object("ClusterRoleBinding", name).with(json!({
                "roleRef": {"kind": "ClusterRole", "name": name},
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "fission"}],
            })),
        ]);
        let account = self.sign_in("fission", name);
        if let Some(rule) = rules.get(0) {
            let verb = rule.text("/verbs/0");
            let group = rule.text("/apiGroups/0");
            let resource = rule.text("/resources/0");
            eventually("the role to take effect", || account.may(verb, group, resource, "fission"));
        }
        account
    }
}

impl Account {
    /// Asks the real authorizer. An empty namespace means all of them.
    pub fn may(&self, verb: &str, group: &str, resource: &str, namespace: &str) -> bool {
        let attributes =
            json!({"verb": verb, "group": group, "resource": resource, "namespace": namespace});
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let review = json!({"spec": {"resourceAttributes": attributes}});
        self.api.request("POST", path, &review).ok()["status"]["allowed"] == true
    }
}
