//! A Helm release of the chart, with stand-ins for cert-manager and the kubelet.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use test_support::{
    Authority, Autofission, Client, ControlPlane, Finished, Http, Object, Process, free_port,
    object, repository, run, scratch,
};

pub const CHART: &str = "deploy/helm/autofission";
pub const CONFIGURATIONS: [&str; 2] =
    ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"];

/// A release in the namespace `fission`. Its name contains `autofission`, and so names its objects.
pub struct Release<'a> {
    plane: &'a ControlPlane,
    name: &'a str,
    /// The chart's own values, set so that the Pod can run as a local process.
    pub values: Value,
}

impl<'a> Release<'a> {
    pub fn new(plane: &'a ControlPlane, name: &'a str) -> Self {
        // With no kube-proxy, the Pod listens on the Service's own address and port.
        let address = plane.service_address();
        let port = free_port();
        let values = json!({
            "controller": {"settleSeconds": 0},
            "metrics": {"bindAddress": "127.0.0.1", "port": free_port()},
            "webhook": {
                "bindAddress": address,
                "port": port,
                "timeoutSeconds": 30,
                "service": {"clusterIP": address, "port": port},
            },
        });
        Self { plane, name, values }
    }

    pub fn with(self, values: Value) -> Self {
        Self { values: self.values.with(values), ..self }
    }

    pub fn helm(&self, verb: &str, arguments: &[&str]) -> Finished {
        run(self.plane.helm().args([verb, self.name, "--namespace=fission"]).args(arguments))
    }

    /// `install` or `upgrade`, with the release's values.
    pub fn deploy(&self, verb: &str, flags: &[&str]) -> Finished {
        let values = scratch("values").join("values.json");
        std::fs::write(&values, self.values.to_string()).unwrap();
        let chart = repository(CHART);
        let files = [chart.to_str().unwrap(), "--values", values.to_str().unwrap()];
        self.helm(verb, &[&files, flags].concat())
    }

    /// The release's object of this kind that bears its name.
    pub fn get(&self, kind: &str) -> Value {
        self.named(kind, self.name)
    }

    fn named(&self, kind: &str, name: &str) -> Value {
        self.plane.api.get(&object(kind, name).in_namespace("fission"))
    }

    /// Does cert-manager's work: follows the issuers to a root, writes the Secret, injects the CA.
    pub fn issue_certificate(&self) {
        let api = &self.plane.api;
        let leaf = self.get("Certificate");
        let issuer = self.named("Issuer", leaf.text("/spec/issuerRef/name"));
        let signs = |certificate: &Value| {
            certificate["spec"]["secretName"] == issuer["spec"]["ca"]["secretName"]
        };
        let ca = api.list("Certificate").into_iter().find(signs).expect("the issuer's CA");
        assert_eq!(ca["spec"]["isCA"], true);
        assert!(
            self.named("Issuer", ca.text("/spec/issuerRef/name"))["spec"]["selfSigned"].is_object()
        );

        let authority = Authority::generate();
        let names = leaf["spec"]["dnsNames"].as_array().unwrap();
        let pair = authority.issue(&names.iter().map(|name| name.text("")).collect::<Vec<_>>());
        let secret = object("Secret", leaf.text("/spec/secretName")).in_namespace("fission");
        api.create(
            &secret.with(json!({"stringData": {"tls.crt": pair.certificate, "tls.key": pair.key}})),
        );

        for kind in CONFIGURATIONS {
            let mut configuration = self.get(kind);
            let source =
                &configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"];
            assert_eq!(*source, format!("fission/{}", leaf.name()));
            configuration["webhooks"][0]["clientConfig"]["caBundle"] = authority.bundle().into();
            let path = Client::path_of(&configuration) + "?fieldManager=cert-manager-cainjector";
            api.request("PUT", &path, &configuration).ok();
        }
    }

    /// Does the kubelet's work: runs the Deployment's container until its probes pass.
    ///
    /// The arguments are the rendered ones, except that volumes lie elsewhere and the
    /// ServiceAccount's token comes in a kubeconfig in place of `--in-cluster`.
    pub fn start_pod(&self) -> Process {
        let template = self.get("Deployment")["spec"]["template"].take();
        let container = &template["spec"]["containers"][0];
        // The API server checks the Pod, and its PriorityClass, as it would a ReplicaSet's.
        let pod = object("Pod", self.name).in_namespace("fission").with(template.clone());
        self.plane.api.dry_run(&pod).ok();

        let mut arguments: Vec<_> =
            items(&container["args"]).map(|arg| arg.text("").to_owned()).collect();
        let in_cluster = arguments.iter().position(|argument| argument == "--in-cluster");
        arguments.remove(in_cluster.expect("--in-cluster"));
        for mount in items(&container["volumeMounts"]) {
            let directory = scratch("volume");
            self.fill(find(&template["spec"]["volumes"], &mount["name"]), &directory);
            for argument in &mut arguments {
                *argument = argument.replace(mount.text("/mountPath"), directory.to_str().unwrap());
            }
        }
        let account = self.plane.sign_in("fission", template.text("/spec/serviceAccountName"));
        let mut process =
            Autofission::new().kubeconfig(&account.kubeconfig).args(arguments).spawn();

        let port = |name: &Value| find(&container["ports"], name)["containerPort"].clone();
        for probe in ["readinessProbe", "livenessProbe"] {
            let get = &container[probe]["httpGet"];
            let http = Http::plain(serde_json::from_value(port(&get["port"])).unwrap());
            process.wait_until(probe, || http.answers(get.text("/path")));
        }
        if self.values["webhook"]["enabled"] != false {
            let service = self.get("Service")["spec"].take();
            assert_eq!(port(&service["ports"][0]["targetPort"]), self.values["webhook"]["port"]);
            let labels = &template["metadata"]["labels"];
            assert_eq!(&labels.clone().with(service["selector"].clone()), labels);
        }
        process
    }

    fn fill(&self, volume: &Value, directory: &Path) {
        let Some(name) = volume["secret"]["secretName"].as_str() else {
            return;
        };
        for (file, data) in self.named("Secret", name)["data"].as_object().unwrap() {
            std::fs::write(directory.join(file), BASE64_STANDARD.decode(data.text("")).unwrap())
                .unwrap();
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn find<'a>(list: &'a Value, name: &Value) -> &'a Value {
    items(list).find(|item| item["name"] == *name).unwrap_or_else(|| panic!("no {name} in {list}"))
}
