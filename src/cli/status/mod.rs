//! `autofission status`.

mod spare;
mod watch;

use std::{
    collections::BTreeSet,
    io::{self, Write},
};

use clap::Args;
use serde::Serialize;

use self::spare::Spare;
use super::{
    Error,
    input::{ClusterInput, Shared, View},
    output::{BAD, BOLD, Format, Table, WARN, or_dash, paragraph, plural, styled},
    summary::{self, Summary},
};
use autofission_core::{capacity::Evaluator, model::Name};

const EXAMPLES: &str = "\
Examples:
  # Follow every namespace
  autofission status -A --watch

  # See what a drain would leave
  autofission status --without-node worker-2

  # Work on a dump, with no cluster
  autofission status -f dump.yaml -o json";

/// Show each managed Function's limit, and the cluster's spare room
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
    shared: Shared,
}

struct Scope {
    /// `None` is all.
    namespace: Option<Name>,
    unmanaged: bool,
    format: Format,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Overview {
    functions: Vec<Summary>,
    spare: Spare,
    #[serde(skip_serializing_if = "Option::is_none")]
    spare_before: Option<Spare>,
    /// Waiting Pods that no node has room for.
    stranded_pods: usize,
    not_modelled: BTreeSet<String>,
    /// Functions that have not opted in, and are not listed.
    #[serde(skip)]
    others: usize,
}

impl Status {
    pub async fn run(self, outer: Shared, out: &mut impl Write) -> Result<(), Error> {
        let input = ClusterInput::load(&self.view, self.shared.or(outer)).await?;
        let everywhere =
            self.all_namespaces || (input.api.is_none() && self.view.namespace.is_none());
        let scope = Scope {
            namespace: (!everywhere).then(|| input.namespace.clone()),
            unmanaged: self.unmanaged,
            format: self.view.output,
        };
        if self.watch {
            return watch::follow(input, &scope, out).await;
        }
        let evaluators = input.evaluators(&self.view.what_if)?;
        let overview = scope.overview(&evaluators.after, evaluators.before.as_ref());
        if !scope.format.serialize(out, &overview)? {
            scope.write(&overview, out)?;
        }
        Ok(())
    }
}

impl Scope {
    fn overview(&self, evaluator: &Evaluator, before: Option<&Evaluator>) -> Overview {
        let (opt_in, all) =
            (&evaluator.plans.settings.opt_in, evaluator.plans.catalog.functions.iter());
        let (mut functions, mut not_modelled, mut others) = (Vec::new(), BTreeSet::new(), 0);
        for function in
            all.filter(|f| self.namespace.as_ref().is_none_or(|ns| f.key.namespace == *ns))
        {
            if self.unmanaged || opt_in.includes(function) || opt_in.near_miss(function).is_some() {
                let report = summary::report(evaluator, function);
                not_modelled
                    .extend(report.verdict.sizing().into_iter().flat_map(|s| s.unmodelled.clone()));
                functions.push(Summary::new(&report, evaluator, before));
            } else {
                others += 1;
            }
        }
        Overview {
            functions,
            spare: Spare::of(evaluator),
            spare_before: before.map(Spare::of),
            stranded_pods: evaluator.stranded(),
            not_modelled,
            others,
        }
    }

    fn table(&self, functions: &[Summary]) -> Table {
        let (skip, wide) = (usize::from(self.namespace.is_some()), self.format == Format::Wide);
        let header = [
            "NAMESPACE",
            "NAME",
            "REPLICAS",
            "MAXSCALE",
            "HPA",
            "CAPACITY",
            "CEILING",
            "LIMITED-BY",
        ];
        let more = ["MINSCALE", "PENDING", "STATE"].into_iter().filter(|_| wide);
        let mut table = Table::new(header.into_iter().skip(skip).chain(more));
        for row in functions {
            let hpa = or_dash(row.hpa_max_replicas);
            let limit = match row.state {
                "refused" => styled(BAD, "(refused)"),
                "unknown" | "unmanaged" => styled(WARN, format!("({})", row.state)),
                "advising" => row.show(|numbers| or_dash(numbers.limited_by.as_ref())) + " (soft)",
                _ => row.show(|numbers| or_dash(numbers.limited_by.as_ref())),
            };
            let cells = [
                row.namespace.clone(),
                row.name.clone(),
                row.replicas.to_string(),
                or_dash(row.max_scale),
                if row.hpa_drifted() { styled(WARN, hpa) } else { hpa },
                row.show(|numbers| or_dash(numbers.capacity)),
                row.show(|numbers| or_dash(numbers.ceiling)),
                limit,
            ];
            let more = [row.min_scale.to_string(), row.pending.to_string(), row.state.to_owned()];
            table.row(cells.into_iter().skip(skip).chain(more.into_iter().filter(|_| wide)));
        }
        table
    }

    fn write(&self, overview: &Overview, out: &mut impl Write) -> io::Result<()> {
        match &self.namespace {
            _ if !overview.functions.is_empty() => {
                self.table(&overview.functions).write(out, "")?;
            }
            Some(namespace) => {
                writeln!(out, "No Function in namespace {namespace} has opted in. -A shows all.")?;
            }
            None => writeln!(out, "No Function has opted in.")?,
        }
        if overview.others > 0 {
            let others = plural(overview.others, "Function");
            writeln!(out, "Not opted in: {others}, which --unmanaged previews.")?;
        }
        let causes = overview.functions.iter().filter_map(|row| Some((row, row.cause.as_ref()?)));
        for (at, (row, cause)) in causes.enumerate() {
            write!(out, "{}", if at == 0 { "\n" } else { "" })?;
            writeln!(out, "{}", styled(BOLD, format!("{}/{}", row.namespace, row.name)))?;
            paragraph(out, "  ", cause)?;
        }
        writeln!(out)?;
        overview.spare.write(overview.spare_before.as_ref(), out)?;
        if overview.stranded_pods > 0 {
            let pods = plural(overview.stranded_pods, "waiting Pod");
            writeln!(out, "{}", styled(WARN, format!("No node has room for {pods}.")))?;
        }
        if !overview.not_modelled.is_empty() {
            let names: Vec<_> = overview.not_modelled.iter().map(String::as_str).collect();
            paragraph(out, "Not modelled: ", &names.join(", "))?;
        }
        Ok(())
    }
}
