//! A stand-in for kube-proxy, which picks a replica for each connection.

use std::collections::{BTreeMap, VecDeque};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::client::Client;
use crate::objects::Object;
use crate::watch::{Change, Controller, Running};

/// How far it is behind the EndpointSlices.
const LAG: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct KubeProxy(Arc<Running<Slices>>);

#[derive(Default)]
struct Slices {
    changes: VecDeque<(Instant, Change)>,
    by_name: BTreeMap<String, Value>,
}

impl KubeProxy {
    /// It needs the controller `endpointslice`.
    pub fn start(api: &Client) -> Self {
        Self(Arc::new(Running::start(api, &["EndpointSlice"], Slices::default())))
    }

    /// A ready replica at random, or else one that is terminating and still serves.
    pub(super) fn pick(&self, function: &str) -> Option<SocketAddr> {
        let slices = self.0.lock();
        let ready = fastrand::choice(slices.endpoints(function, "ready"));
        ready.or_else(|| fastrand::choice(slices.endpoints(function, "serving")))
    }
}

impl Slices {
    fn endpoints(&self, function: &str, condition: &str) -> Vec<SocketAddr> {
        let mut addresses = Vec::new();
        for slice in self.by_name.values() {
            let Some(port) = slice["ports"][0]["port"].as_u64() else { continue };
            for endpoint in slice["endpoints"].as_array().into_iter().flatten() {
                if slice["metadata"]["labels"]["functionName"] == function
                    && endpoint["conditions"][condition] == true
                {
                    let ip: Ipv4Addr = endpoint.text("/addresses/0").parse().unwrap();
                    let [_, b, c, d] = ip.octets();
                    addresses.push(SocketAddr::from(([127, b, c, d], port.try_into().unwrap())));
                }
            }
        }
        addresses
    }
}

impl Controller for Slices {
    fn observe(&mut self, change: Change) {
        self.changes.push_back((Instant::now(), change));
    }

    fn reconcile(&mut self) {
        while let Some((_, change)) = self.changes.pop_front_if(|(seen, _)| seen.elapsed() >= LAG) {
            let name = change.object.name().to_owned();
            if change.deleted {
                self.by_name.remove(&name);
            } else {
                self.by_name.insert(name, change.object);
            }
        }
    }
}
