//! A Helm release of the chart, with stand-ins for cert-manager and the kubelet.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::forwarder::Forwarder;
use crate::{
    Authority, Autofission, Client, ControlPlane, Finished, Http, Metrics, Object, Process,
    free_port, object, repository, run, scratch,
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

/// Several of the release's Pods, behind its Service.
pub struct Replicas {
    pub pods: Vec<Process>,
    templates: Vec<Value>,
    _service: Forwarder,
}

impl Replicas {
    pub fn metrics(&self, index: usize) -> Metrics {
        let ports = &self.templates[index]["spec"]["containers"][0]["ports"];
        let port = find(ports, &json!("metrics"))["containerPort"].clone();
        Metrics(Http::plain(serde_json::from_value(port).unwrap()).get("/metrics").unwrap().text)
    }

    /// Where a Pod's Secret is mounted.
    pub fn certificates(&self, index: usize) -> PathBuf {
        let path = format!("/proc/{}/cmdline", self.pods[index].id());
        let arguments = std::fs::read_to_string(path).unwrap();
        let mut words = arguments.split(['\0', '=']);
        words.find_map(|word| word.strip_suffix("/tls.crt")).expect("a certificate").into()
    }
}

impl<'a> Release<'a> {
    pub fn new(plane: &'a ControlPlane, name: &'a str) -> Self {
        // With no kube-proxy, the Pod listens on the Service's own address and port.
        let address = plane.service_address();
        let port = free_port();
        let values = json!({
            // With no room kept free, a node holds a round number of replicas.
            "controller": {"settleSeconds": 0, "minFreeCpu": "", "minFreeMemory": ""},
            "metrics": {"bindAddress": "127.0.0.1", "port": free_port()},
            "tiers": {"timeoutSeconds": 30},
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

    /// Does the kubelet's work for the hook's Pod, and returns what that printed. The Job controller
    /// must run.
    pub fn uninstall(&self) -> String {
        let api = &self.plane.api;
        std::thread::scope(|scope| {
            let mut command = self.plane.helm();
            command.args(["uninstall", self.name, "--namespace=fission", "--timeout=90s"]);
            let helm = scope.spawn(move || run(&mut command));
            let selector = format!("labelSelector=job-name%3D{}-restore", self.name);
            let pod =
                crate::eventually_some("the hook's Pod", || api.list_where("Pod", &selector).pop());
            let account = self.plane.sign_in("fission", pod.text("/spec/serviceAccountName"));
            crate::eventually("its rights", || account.may("patch", "fission.io", "functions", ""));
            let arguments = items(&pod["spec"]["containers"][0]["args"]).map(|arg| arg.text(""));
            let restore = Autofission::new().args(arguments.filter(|arg| *arg != "--in-cluster"));
            let output = restore.kubeconfig(&account.kubeconfig).run().succeeds().stdout;
            api.set_status(&pod, &json!({"phase": "Succeeded"}));
            helm.join().unwrap().succeeds();
            output
        })
    }

    /// `install` or `upgrade`, with the release's values.
    pub fn deploy(&self, verb: &str, flags: &[&str]) -> Finished {
        self.deploy_chart(&repository(CHART), verb, flags)
    }

    pub fn deploy_chart(&self, chart: &Path, verb: &str, flags: &[&str]) -> Finished {
        let values = scratch("values").join("values.json");
        std::fs::write(&values, self.values.to_string()).unwrap();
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
    pub fn issue_certificate(&self) -> Authority {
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
            &secret.with(json!({"stringData": {"tls.crt": pair.certificate, "tls.key": pair.key, "ca.crt": authority.pem()}})),
        );
        self.inject_ca();
        authority
    }

    /// Puts the Secret's CA in every webhook. An upgrade that adds a configuration needs it again.
    pub fn inject_ca(&self) {
        let leaf = self.get("Certificate");
        let secret = self.named("Secret", leaf.text("/spec/secretName"));
        for mut configuration in self.configurations() {
            let source =
                &configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"];
            assert_eq!(*source, format!("fission/{}", leaf.name()));
            for webhook in configuration["webhooks"].as_array_mut().unwrap() {
                webhook["clientConfig"]["caBundle"] = secret["data"]["ca.crt"].clone();
            }
            let path = Client::path_of(&configuration) + "?fieldManager=cert-manager-cainjector";
            self.plane.api.request("PUT", &path, &configuration).ok();
        }
    }

    /// The release's webhook configurations, for Functions and for Pods.
    pub fn configurations(&self) -> Vec<Value> {
        let query = format!("labelSelector=app.kubernetes.io/instance%3D{}", self.name);
        CONFIGURATIONS.iter().flat_map(|kind| self.plane.api.list_where(kind, &query)).collect()
    }

    /// The Pod that the Deployment would create.
    pub fn pod(&self) -> Value {
        let template = self.get("Deployment")["spec"]["template"].take();
        object("Pod", self.name).in_namespace("fission").with(template)
    }

    /// Does the kubelet's work: runs the Deployment's container until its probes pass.
    ///
    /// The arguments are the rendered ones, except that volumes lie elsewhere and the
    /// ServiceAccount's token comes in a kubeconfig in place of `--in-cluster`.
    pub fn start_pod(&self) -> Process {
        let template = self.pod();
        if self.values["webhook"]["enabled"] != false {
            let service = self.get("Service")["spec"].take();
            let ports = &template["spec"]["containers"][0]["ports"];
            let target = find(ports, &service["ports"][0]["targetPort"]);
            assert_eq!(target["containerPort"], self.values["webhook"]["port"]);
            let labels = &template["metadata"]["labels"];
            assert_eq!(&labels.clone().with(service["selector"].clone()), labels);
        }
        self.run_pod(&template)
    }

    /// Like [`Release::start_pod`], but each Pod has ports of its own, and they take the Service's
    /// connections in turn. The first has the metrics port of the values.
    pub fn start_replicas(&self, count: usize) -> Replicas {
        let service = self.get("Service")["spec"].take();
        let address = service.text("/clusterIP").parse().unwrap();
        let mut pods = Vec::new();
        let mut templates = Vec::new();
        let mut endpoints = Vec::new();
        for index in 0..count {
            let mut pod = self.pod();
            let container = &mut pod["spec"]["containers"][0];
            if index > 0 {
                move_port(container, "metrics");
            }
            endpoints.push(SocketAddr::new(address, move_port(container, "webhook")));
            pods.push(self.run_pod(&pod));
            templates.push(pod);
        }
        let port = serde_json::from_value(service["ports"][0]["port"].clone()).unwrap();
        Replicas {
            pods,
            templates,
            _service: Forwarder::start(SocketAddr::new(address, port), endpoints),
        }
    }

    /// Runs a Pod that has ended again, on the same ports.
    pub fn restart_replica(&self, replicas: &mut Replicas, index: usize) {
        replicas.pods[index] = self.run_pod(&replicas.templates[index]);
    }

    fn run_pod(&self, template: &Value) -> Process {
        let container = &template["spec"]["containers"][0];
        // The API server checks the Pod, and its PriorityClass, as it would a ReplicaSet's.
        self.plane.api.dry_run(template).ok();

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

/// Gives a named port a free number, in the container's ports and in its flag.
fn move_port(container: &mut Value, name: &str) -> u16 {
    let number = free_port();
    for port in container["ports"].as_array_mut().unwrap() {
        if port["name"] == name {
            port["containerPort"] = number.into();
        }
    }
    let flag = format!("--{name}-address=");
    for argument in container["args"].as_array_mut().unwrap() {
        if argument.text("").starts_with(&flag) {
            let (flag_and_host, _) = argument.text("").rsplit_once(':').unwrap();
            *argument = format!("{flag_and_host}:{number}").into();
        }
    }
    number
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn find<'a>(list: &'a Value, name: &Value) -> &'a Value {
    items(list).find(|item| item["name"] == *name).unwrap_or_else(|| panic!("no {name} in {list}"))
}
