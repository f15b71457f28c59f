//! `autofission status`.

mod namespaces;
mod overview;
mod spare;
mod watch;

use clap::Args;

use self::overview::Scope;
use super::{
    error::Error,
    input::{ClusterInput, SharedFlags, View},
    printer::Printer,
};

const EXAMPLES: &str = "\
Examples:
  # Follow every namespace
  autofission status -A --watch

  # See what a drain would leave
  autofission status --without-node worker-2

  # Work on a dump, with no cluster
  autofission status -f dump.yaml -o json";

/// Show each managed Function's ceiling, and the cluster's idle room
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Status {
    /// Show every namespace, the default with a dump
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    /// Also preview the Functions that have not opted in
    #[arg(long)]
    unmanaged: bool,
    /// Keep running, and print each row again when it changes
    #[arg(long, short, conflicts_with_all = ["filename", "with", "without_node"])]
    watch: bool,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    shared: SharedFlags,
}

impl Status {
    pub async fn run(self, outer: SharedFlags, out: &mut Printer) -> Result<(), Error> {
        let input = ClusterInput::load(&self.view, self.shared.or(outer)).await?;
        let everywhere =
            self.all_namespaces || (input.api.is_none() && self.view.namespace.is_none());
        let scope = Scope {
            namespace: (!everywhere).then(|| input.namespace.clone()),
            unmanaged: self.unmanaged,
            format: self.view.output,
            tiers: input.settings.tiers.are_enabled(),
        };
        if self.watch {
            return watch::follow(input, &scope, out).await;
        }
        let comparison = input.comparison()?;
        let overview = scope.overview(&comparison.after, comparison.before.as_ref());
        if !scope.format.serialize(out, &overview)? {
            scope.write(&overview, out)?;
        }
        Ok(())
    }
}
