//! The flags of a controller that runs in a container.

use std::net::SocketAddr;

use clap::{Command, CommandFactory, FromArgMatches, Parser, builder::Resettable, value_parser};
use k8s_openapi::api::core::v1::Container;

use super::{
    container::{self, Variables},
    controller::ControllerFlags,
    flags::{CapacityFlags, ClusterFlags},
    values,
    variables::variable_of,
};
use autofission_core::fission::excerpt;

#[derive(Parser)]
#[command(no_binary_name = true, infer_long_args = true, args_override_self = true)]
pub struct ContainerFlags {
    #[command(flatten)]
    pub cluster: ClusterFlags,
    #[command(flatten)]
    pub controller: ControllerFlags,
    #[command(flatten)]
    pub capacity: CapacityFlags,
    /// The names of the flags that could not be parsed. Their values may be secret.
    #[arg(skip)]
    pub skipped: Vec<String>,
}

impl ContainerFlags {
    /// Each flag is tried alone, so one that cannot be parsed costs no other. It may belong to
    /// another version, or refer to a variable whose value only the kubelet knows.
    pub fn of(container: &Container) -> Result<Self, clap::Error> {
        let mut parser = lenient_parser();
        let variables = container::variables(container);
        // Variables go first, so that an argument beats them.
        let mut arguments = variables_as_arguments(&parser, &variables);
        arguments.extend(container::arguments(container, &variables));

        let (valid, skipped) = valid_arguments(&mut parser, &arguments);
        let matches = parser.try_get_matches_from(valid)?;
        let mut flags = Self::from_arg_matches(&matches)?;
        flags.capacity.resolve_taint_flags(&matches);
        Ok(Self { skipped, ..flags })
    }
}

/// No flag depends on another, which may come from a Secret. No host name is looked up, since it
/// has a meaning only inside the Pod.
fn lenient_parser() -> Command {
    ContainerFlags::command()
        .mut_args(|flag| flag.requires(Resettable::Reset).conflicts_with(Resettable::Reset))
        .mut_arg("webhook_address", |flag| flag.value_parser(value_parser!(SocketAddr)))
        .mut_arg("metrics_address", |flag| flag.value_parser(value_parser!(SocketAddr)))
}

fn variables_as_arguments(parser: &Command, variables: &Variables) -> Vec<String> {
    let mut arguments = Vec::new();
    for flag in parser.get_arguments() {
        let Some(long) = flag.get_long() else { continue };
        let Some(value) = variable_of(flag).and_then(|name| variables.get(&name)) else { continue };
        if value.is_empty() {
            continue;
        }
        if flag.get_action().takes_values() {
            arguments.push(format!("--{long}={value}"));
        } else if values::switch(value) == Ok(true) {
            arguments.push(format!("--{long}"));
        }
    }
    arguments
}

/// The flags that parse, each with its value, and the names of the others.
fn valid_arguments<'a>(
    parser: &mut Command,
    arguments: &'a [String],
) -> (Vec<&'a String>, Vec<String>) {
    let mut valid = Vec::new();
    let mut skipped = Vec::new();
    // A group is a flag and the words up to the next one.
    for group in arguments.chunk_by(|_, next| !next.starts_with("--")) {
        if !group[0].starts_with("--") || group[0] == "--" {
            continue;
        }
        let flag_alone = &group[..1];
        let flag_and_value = group.get(..2).unwrap_or_default();
        if parser.try_get_matches_from_mut(flag_alone).is_ok() {
            valid.extend(flag_alone);
        } else if group.len() > 1 && parser.try_get_matches_from_mut(flag_and_value).is_ok() {
            valid.extend(flag_and_value);
        } else {
            skipped.push(excerpt(group[0].split('=').next().unwrap_or_default()));
        }
    }
    (valid, skipped)
}

#[cfg(test)]
mod tests {
    use autofission_core::plan::Sharing;
    use serde_json::json;

    use super::*;

    fn flags(arguments: &[&str], variables: &[(&str, &str)]) -> ContainerFlags {
        let env: Vec<_> =
            variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        let container = json!({"name": "autofission", "args": arguments, "env": env});
        ContainerFlags::of(&serde_json::from_value(container).unwrap()).unwrap()
    }

    #[test]
    fn an_argument_that_cannot_be_parsed_costs_no_other() {
        let cases: [&[&str]; 12] = [
            &["--log-level=$(LOG_LEVEL)"],
            &["--log-level", "$(LOG_LEVEL)"],
            &["--sharing=$(SHARING)"],
            &["--metrics-address=$(POD_IP):8080"],
            &["--interval-seconds", "-1"],
            &["--min-free-cpu"],
            &["--dry-run=maybe"],
            &["--tls-cert-file=/tls.crt"],
            &["--in-cluster", "--context", "other"],
            &["--of-a-later-version", "7"],
            &["--help"],
            &["tini", "--", "autofission"],
        ];
        for case in cases {
            let arguments = [&["--sharing", "fair"], case, &["--leader-elect"], case].concat();
            let flags = flags(&arguments, &[("AUTOFISSION_MANAGED_VALUE", "yes")]);
            assert!(flags.controller.leader_elect, "{case:?}");
            let settings = flags.capacity.settings();
            assert_eq!(settings.sharing, Sharing::Fair, "{case:?}");
            assert_eq!(settings.opt_in.value, "yes", "{case:?}");
        }
    }

    #[test]
    fn what_is_skipped_is_named_without_its_value() {
        let arguments =
            ["--in-cluster", "--sharing=$(SECRET)", "--retry-attempts=3", "--later", "7"];
        assert_eq!(flags(&arguments, &[]).skipped, ["--sharing", "--later"]);
    }

    #[test]
    fn a_variable_that_cannot_be_parsed_costs_no_other() {
        let variables = [
            ("AUTOFISSION_LOG_LEVEL", "loud"),
            ("AUTOFISSION_DRY_RUN", "maybe"),
            ("AUTOFISSION_TLS_CERT_FILE", "/tls.crt"),
            ("AUTOFISSION_LEADER_ELECT", " True "),
        ];
        let flags = flags(&["--sharing=fair"], &variables);
        assert!(flags.controller.leader_elect && !flags.controller.dry_run);
        assert_eq!(flags.controller.tls_cert_file, Some("/tls.crt".into()));
        assert_eq!(flags.capacity.settings().sharing, Sharing::Fair);
    }

    #[test]
    fn an_argument_is_expanded_and_beats_its_variable() {
        let variables = [
            ("MODE", "fair"),
            ("AUTOFISSION_SHARING", "independent"),
            ("AUTOFISSION_INCLUDE_TAINTED_NODES", "true"),
        ];
        let arguments = ["--sharing=$(MODE)", "--no-include-tainted"];
        let settings = flags(&arguments, &variables).capacity.settings();
        assert_eq!(settings.sharing, Sharing::Fair);
        assert!(!settings.include_tainted);
        assert!(flags(&[], &variables).capacity.settings().include_tainted);
    }
}
