//! What `status` shows, and its text.

use std::{collections::BTreeSet, io};

use serde::Serialize;

use super::{
    namespaces::{self, NamespaceRow},
    spare::Spare,
};
use crate::cli::{
    claims::{self, ClaimSummary},
    line::{Line, styled},
    output::{BAD, BOLD, Format, Table, WARN, or_dash, plural},
    printer::Printer,
    program,
    summary::{self, Summary},
};
use autofission_core::{decide::Decisions, model::Name};

/// Which Functions to show, and how.
pub struct Scope {
    /// `None` is all.
    pub namespace: Option<Name>,
    pub unmanaged: bool,
    pub format: Format,
    /// Whether tiers are on.
    pub tiers: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub functions: Vec<Summary>,
    /// All that share, since each share depends on the others.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    namespaces: Vec<NamespaceRow>,
    spare: Spare,
    #[serde(skip_serializing_if = "Option::is_none")]
    spare_before: Option<Spare>,
    /// Waiting Pods that no node has room for.
    stranded_pods: usize,
    /// Of every namespace, as the room is.
    claims: Vec<ClaimSummary>,
    not_modelled: BTreeSet<String>,
    /// Functions that have not opted in, and are not listed.
    #[serde(skip)]
    not_opted_in: usize,
}

impl Scope {
    pub fn overview(&self, decisions: &Decisions, before: Option<&Decisions>) -> Overview {
        let opt_in = &decisions.plans.settings.opt_in;
        let mut functions = Vec::new();
        let mut not_modelled = BTreeSet::new();
        let mut not_opted_in = 0;
        for function in decisions.plans.catalog.functions.iter() {
            if self.namespace.as_ref().is_some_and(|namespace| function.key.namespace != *namespace)
            {
                continue;
            }
            if self.unmanaged || opt_in.includes(function) || opt_in.near_miss(function).is_some() {
                let report = summary::report(decisions, function);
                if let Some(sizing) = report.verdict.sizing() {
                    not_modelled.extend(sizing.unmodelled.iter().cloned());
                }
                functions.push(Summary::new(&report, decisions, before));
            } else {
                not_opted_in += 1;
            }
        }
        Overview {
            functions,
            namespaces: namespaces::rows(decisions),
            spare: Spare::of(decisions),
            spare_before: before.map(Spare::of),
            stranded_pods: decisions.stranded(),
            claims: decisions.claims().map(ClaimSummary::of).collect(),
            not_modelled,
            not_opted_in,
        }
    }

    pub fn table(&self, functions: &[Summary]) -> Table {
        let mut header = Vec::new();
        // It is left out where it would be the same in every row.
        if self.namespace.is_none() {
            header.push("NAMESPACE");
        }
        header.extend(["NAME", "REPLICAS"]);
        if self.tiers {
            header.extend(["BASE", "SURPLUS"]);
        }
        header.extend(["MAXSCALE", "HPA", "CAPACITY", "CEILING", "LIMITED-BY"]);
        if self.format == Format::Wide {
            header.extend(["MINSCALE", "PENDING", "STATE"]);
        }
        let mut table = Table::new(header);
        for row in functions {
            table.row(self.cells(row));
        }
        table
    }

    fn cells(&self, row: &Summary) -> Vec<Line> {
        let hpa = or_dash(row.hpa_max_replicas);
        let mut limit = match row.state {
            "refused" => styled(BAD, "(refused)"),
            "unknown" | "unmanaged" => styled(WARN, format!("({})", row.state)),
            "advising" => row.show(|numbers| or_dash(numbers.limited_by.as_ref())) + " (soft)",
            _ => row.show(|numbers| or_dash(numbers.limited_by.as_ref())),
        };
        if row.opted_in && row.hold.is_some() {
            limit = limit + " (held)";
        }
        let mut cells = Vec::new();
        if self.namespace.is_none() {
            cells.push(Line::from(&row.namespace));
        }
        cells.extend([Line::from(&row.name), row.replicas.to_string().into()]);
        if self.tiers {
            cells.push(or_dash(row.has_tiers.then_some(row.base_replicas)).into());
            cells.push(or_dash(row.has_tiers.then_some(row.surplus_replicas)).into());
        }
        cells.extend([
            or_dash(row.max_scale).into(),
            if row.hpa_drifted() { styled(WARN, hpa) } else { hpa.into() },
            row.show(|numbers| or_dash(numbers.capacity)),
            row.show(|numbers| or_dash(numbers.ceiling)),
            limit,
        ]);
        if self.format == Format::Wide {
            cells.extend([
                row.min_scale.to_string().into(),
                row.pending.to_string().into(),
                Line::from(row.state),
            ]);
        }
        cells
    }

    pub fn write(&self, overview: &Overview, out: &mut Printer) -> io::Result<()> {
        if !overview.functions.is_empty() {
            self.table(&overview.functions).write(out, "")?;
        } else if let Some(namespace) = &self.namespace {
            writeln!(out, "No Function in namespace {namespace} has opted in. -A shows all.")?;
        } else {
            writeln!(out, "No Function has opted in.")?;
        }
        if overview.not_opted_in > 0 {
            let count = plural(overview.not_opted_in, "Function");
            writeln!(out, "Not opted in: {count}, which --unmanaged previews.")?;
        }
        write_untiered(&overview.functions, out)?;
        write_problems(&overview.functions, out)?;
        writeln!(out)?;
        namespaces::write(&overview.namespaces, out)?;
        overview.spare.write(overview.spare_before.as_ref(), self.tiers, out)?;
        if !overview.claims.is_empty() {
            out.paragraph("Claims: ", claims::count_by_state(&overview.claims))?;
        }
        if overview.stranded_pods > 0 {
            let pods = plural(overview.stranded_pods, "waiting Pod");
            out.line(styled(WARN, format!("No node has room for {pods}.")))?;
        }
        if !overview.not_modelled.is_empty() {
            let names: Vec<_> = overview.not_modelled.iter().map(String::as_str).collect();
            out.paragraph("Not modelled: ", names.join(", "))?;
        }
        Ok(())
    }
}

fn write_problems(functions: &[Summary], out: &mut Printer) -> io::Result<()> {
    let has_problem = |row: &&Summary| row.problems().next().is_some();
    let rows: Vec<_> = functions.iter().filter(has_problem).collect();
    if !rows.is_empty() {
        writeln!(out)?;
    }
    for row in rows {
        out.line(styled(BOLD, format!("{}/{}", row.namespace, row.name)))?;
        for problem in row.problems() {
            out.paragraph("  ", problem)?;
        }
    }
    Ok(())
}

fn write_untiered(functions: &[Summary], out: &mut Printer) -> io::Result<()> {
    let mut counts = Vec::new();
    for row in functions.iter().filter(|row| row.has_tiers && row.untiered_replicas > 0) {
        counts.push(format!("{} of {}/{}", row.untiered_replicas, row.namespace, row.name));
    }
    if counts.is_empty() {
        return Ok(());
    }
    let text = format!("{}. {} doctor has the remedy.", counts.join(", "), program::name());
    out.paragraph(styled(WARN, "Replicas without a tier: "), &text)
}
