//! Each namespace's share and use, under `--sharing=namespace`.

use std::io;

use serde::Serialize;

use crate::cli::{
    line::styled,
    output::{BOLD, Table, WARN},
    printer::Printer,
};
use autofission_core::{
    decide::Decisions, diagnostics::metadata::malformed_namespace_weight, model::Name,
    share::NamespaceShare,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NamespaceRow {
    name: Name,
    weight: u32,
    share_replicas: u32,
    share_percent: u32,
    used_replicas: u32,
    used_percent: u32,
    warning: Option<String>,
}

/// Empty in the other modes.
pub fn rows(decisions: &Decisions) -> Vec<NamespaceRow> {
    let row = |NamespaceShare { name, weight, share, used }| NamespaceRow {
        warning: malformed_namespace_weight(decisions, &name).map(|finding| finding.message),
        name,
        weight,
        share_replicas: share.replicas,
        share_percent: share.percent,
        used_replicas: used.replicas,
        used_percent: used.percent,
    };
    decisions.namespace_shares().into_iter().map(row).collect()
}

pub fn write(rows: &[NamespaceRow], out: &mut Printer) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    out.paragraph(styled(BOLD, "Shares "), "of the room for Functions, and in replicas")?;
    let mut table = Table::new(["NAMESPACE", "WEIGHT", "SHARE", "USED"]);
    for row in rows {
        table.row([
            row.name.to_string(),
            row.weight.to_string(),
            format!("{}% ({})", row.share_percent, row.share_replicas),
            format!("{}% ({})", row.used_percent, row.used_replicas),
        ]);
    }
    table.write(out, "  ")?;
    for warning in rows.iter().filter_map(|row| row.warning.as_deref()) {
        out.paragraph("  ", styled(WARN, warning))?;
    }
    writeln!(out)
}
