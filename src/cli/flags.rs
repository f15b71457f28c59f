//! The flags that the controller and the subcommands share.

use std::{path::PathBuf, time::Duration};

use clap::{ArgMatches, Args, parser::ValueSource};

use super::{selector, values};
use crate::client::{Caller, Connection};
use autofission_core::{
    fission::{Headroom, MinFree, OptIn, Overrides},
    model::{CPU, LabelSelector, MEMORY, Name, Quantity, Resources, Shared},
    plan::{Settings, Sharing, TierSettings, WriteTo},
};

/// The heading of the flags that few need.
pub const RARE: &str = "Rarely needed";

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// The kubeconfig to use [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// Use the Pod's service account, the default inside a cluster
    #[arg(long, conflicts_with_all = ["kubeconfig", "context"])]
    pub in_cluster: bool,
    /// How long the API server may stay silent on a request [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = values::positive_seconds, help_heading = RARE)]
    request_timeout_seconds: Option<Duration>,
    /// How often a failed read is repeated [default: 3]
    #[arg(long, value_name = "N", value_parser = values::attempts, help_heading = RARE)]
    retry_attempts: Option<u32>,
}

impl ClusterFlags {
    pub fn or(self, other: Self) -> Self {
        Self {
            kubeconfig: self.kubeconfig.or(other.kubeconfig),
            context: self.context.or(other.context),
            in_cluster: self.in_cluster || other.in_cluster,
            request_timeout_seconds: self.request_timeout_seconds.or(other.request_timeout_seconds),
            retry_attempts: self.retry_attempts.or(other.retry_attempts),
        }
    }

    pub fn connection(&self, caller: Caller) -> Connection {
        Connection {
            kubeconfig: self.kubeconfig.clone().filter(|path| !path.as_os_str().is_empty()),
            context: self.context.clone().filter(|context| !context.is_empty()),
            in_cluster: self.in_cluster,
            caller,
            timeout: self.request_timeout_seconds.unwrap_or(Duration::from_secs(10)),
            retries: self.retry_attempts.unwrap_or(3),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum WriteToFlag {
    Auto,
    Fixed(WriteTo),
}

/// Each is optional, so that a subcommand can take the rest from the installed controller.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Ceilings")]
pub struct CapacityFlags {
    /// The label or annotation that opts a Function in [default: autoscaling.fission.io/cluster-capacity]
    #[arg(long, value_name = "KEY", value_parser = values::label_key, help_heading = RARE)]
    managed_label: Option<String>,
    /// The value that opts a Function in [default: true]
    #[arg(long, value_name = "VALUE", value_parser = values::label_value, help_heading = RARE)]
    managed_value: Option<String>,
    /// How Functions divide idle room: independent, fair or namespace [default: fair]
    #[arg(long, value_name = "MODE", value_parser = values::sharing)]
    sharing: Option<Sharing>,
    /// Where ceilings go: function, hpa, or auto for hpa where Fission has Function versions [default: auto]
    #[arg(long, value_name = "OBJECT", value_parser = values::write_to)]
    write_to: Option<WriteToFlag>,
    /// CPU that is kept free on each node, such as 500m or 10% [default: 0]
    #[arg(long, value_name = "AMOUNT", value_parser = values::cpu_headroom)]
    min_free_cpu: Option<Headroom>,
    /// Memory that is kept free on each node, such as 1Gi or 10% [default: 0]
    #[arg(long, value_name = "AMOUNT", value_parser = values::memory_headroom)]
    min_free_memory: Option<Headroom>,
    /// Count every tainted node, tolerated or not
    #[arg(long, value_parser = values::switch, help_heading = RARE)]
    pub include_tainted_nodes: bool,
    /// Count a tainted node only where the replica tolerates it, the default
    #[arg(long, help_heading = RARE)]
    pub no_include_tainted_nodes: bool,
    /// Leave a Function alone while any of its Pods has another PriorityClass
    #[arg(long, value_name = "NAME", value_parser = values::name_or_empty, help_heading = RARE)]
    runtime_priority_class: Option<Name>,
    /// Where Fission's executor runs [default: fission]
    #[arg(long, value_name = "NAME", value_parser = values::name)]
    pub fission_namespace: Option<Name>,
    /// Where the Pods of Functions in `default` run [default: the executor's setting]
    #[arg(long, value_name = "NAME", value_parser = values::name_or_empty, help_heading = RARE)]
    function_namespace: Option<Name>,
    /// The fetcher's CPU request [default: the executor's setting, or else 10m]
    #[arg(long, value_name = "QUANTITY", value_parser = values::quantity, help_heading = RARE)]
    fetcher_cpu_request: Option<Quantity>,
    /// The fetcher's memory request [default: the executor's setting, or else 16Mi]
    #[arg(long, value_name = "QUANTITY", value_parser = values::quantity, help_heading = RARE)]
    fetcher_memory_request: Option<Quantity>,

    /// The PriorityClass for Fission Pods that arrive in the burst class and are not surplus
    #[arg(long, value_name = "NAME", value_parser = values::name_or_empty, help_heading = RARE)]
    base_priority_class: Option<Name>,
    /// The PriorityClass of surplus replicas. Without any class, no Pod is changed
    #[arg(long, value_name = "NAME", value_parser = values::name_or_empty, help_heading = "Surplus replicas")]
    surplus_priority_class: Option<Name>,
    /// The PriorityClass of the surplus replicas of a Function with burst
    #[arg(long, value_name = "NAME", value_parser = values::name_or_empty, help_heading = RARE)]
    burst_priority_class: Option<Name>,
    /// The longest that a surplus replica may take to end [default: 90]
    #[arg(long, value_name = "SECONDS", value_parser = values::whole_seconds, help_heading = "Surplus replicas")]
    max_surplus_grace_seconds: Option<u32>,
    /// The nodes that surplus replicas may use, such as '!karpenter.sh/nodepool' [default: all]
    #[arg(long, value_name = "SELECTOR", value_parser = selector::parse, help_heading = "Surplus replicas")]
    surplus_node_selector: Option<LabelSelector>,
    /// This program's image, which each replica runs as its drain [default: no drain]
    #[arg(long, value_name = "IMAGE", value_parser = values::image_or_empty, help_heading = "Surplus replicas")]
    drain_image: Option<Name>,
}

impl CapacityFlags {
    /// Of the two taint flags the later wins, and either beats the variable.
    pub fn resolve_taint_flags(&mut self, matches: &ArgMatches) {
        let position = |id| match matches.value_source(id) {
            Some(ValueSource::CommandLine) => matches.index_of(id),
            _ => None,
        };
        self.no_include_tainted_nodes =
            position("no_include_tainted_nodes") > position("include_tainted_nodes");
    }

    /// Takes from `other` what is not set here.
    pub fn or(self, other: Self) -> Self {
        let decided = self.include_tainted_nodes || self.no_include_tainted_nodes;
        let taints = if decided { &self } else { &other };
        Self {
            include_tainted_nodes: taints.include_tainted_nodes,
            no_include_tainted_nodes: taints.no_include_tainted_nodes,
            managed_label: self.managed_label.or(other.managed_label),
            managed_value: self.managed_value.or(other.managed_value),
            sharing: self.sharing.or(other.sharing),
            write_to: self.write_to.or(other.write_to),
            min_free_cpu: self.min_free_cpu.or(other.min_free_cpu),
            min_free_memory: self.min_free_memory.or(other.min_free_memory),
            runtime_priority_class: self.runtime_priority_class.or(other.runtime_priority_class),
            fission_namespace: self.fission_namespace.or(other.fission_namespace),
            function_namespace: self.function_namespace.or(other.function_namespace),
            fetcher_cpu_request: self.fetcher_cpu_request.or(other.fetcher_cpu_request),
            fetcher_memory_request: self.fetcher_memory_request.or(other.fetcher_memory_request),
            base_priority_class: self.base_priority_class.or(other.base_priority_class),
            surplus_priority_class: self.surplus_priority_class.or(other.surplus_priority_class),
            burst_priority_class: self.burst_priority_class.or(other.burst_priority_class),
            max_surplus_grace_seconds: self
                .max_surplus_grace_seconds
                .or(other.max_surplus_grace_seconds),
            surplus_node_selector: self.surplus_node_selector.or(other.surplus_node_selector),
            drain_image: self.drain_image.or(other.drain_image),
        }
    }

    pub fn write_to_is_auto(&self) -> bool {
        !matches!(self.write_to, Some(WriteToFlag::Fixed(_)))
    }

    /// As for a Fission without `FunctionVersions`.
    pub fn settings(self) -> Settings {
        let defaults = Settings::default();
        let mut fetcher_requests = Resources::default();
        if let Some(cpu) = self.fetcher_cpu_request {
            fetcher_requests.set(&CPU, cpu);
        }
        if let Some(memory) = self.fetcher_memory_request {
            fetcher_requests.set(&MEMORY, memory);
        }
        Settings {
            opt_in: OptIn {
                key: self.managed_label.unwrap_or(defaults.opt_in.key),
                value: self.managed_value.unwrap_or(defaults.opt_in.value),
            },
            include_tainted: self.include_tainted_nodes && !self.no_include_tainted_nodes,
            runtime_priority_class: self.runtime_priority_class.filter(|name| !name.is_empty()),
            fission_namespace: self.fission_namespace.unwrap_or(defaults.fission_namespace),
            overrides: Overrides {
                function_namespace: self.function_namespace.filter(|name| !name.is_empty()),
                fetcher_requests,
            },
            min_free: MinFree {
                cpu: self.min_free_cpu.unwrap_or_default(),
                memory: self.min_free_memory.unwrap_or_default(),
            },
            sharing: self.sharing.unwrap_or_default(),
            write_to: match self.write_to {
                Some(WriteToFlag::Fixed(write_to)) => write_to,
                Some(WriteToFlag::Auto) | None => WriteTo::Function,
            },
            tiers: TierSettings {
                base_class: self.base_priority_class.filter(|name| !name.is_empty()),
                surplus_class: self.surplus_priority_class.filter(|name| !name.is_empty()),
                burst_class: self.burst_priority_class.filter(|name| !name.is_empty()),
                max_surplus_grace: self
                    .max_surplus_grace_seconds
                    .unwrap_or(defaults.tiers.max_surplus_grace),
                surplus_node_selector: self
                    .surplus_node_selector
                    .filter(|selector| !selector.match_expressions.is_empty())
                    .map(Shared::new),
                drain_image: self.drain_image.filter(|image| !image.is_empty()),
            },
        }
    }
}
