//! `status --watch`.

use std::{sync::Arc, time::Duration};

use super::overview::Scope;
use crate::{
    cli::{error::Error, input::ClusterInput, output::Format, printer::Printer, summary::Summary},
    client::{Store, Watcher},
    controller::{Pass, Schedule},
};

/// The controller's defaults.
const INTERVAL: Duration = Duration::from_secs(15);
const SCHEDULE: Schedule = Schedule { interval: INTERVAL, yield_after: Duration::from_secs(15) };
const MAX_AGE: Duration = Duration::from_mins(1);

/// The first list has shown that the cluster can be read, which a watch would only retry.
pub async fn follow(input: ClusterInput, scope: &Scope, out: &mut Printer) -> Result<(), Error> {
    let ClusterInput { api: Some(api), settings, ledger, .. } = input else { return Ok(()) };
    drop(ledger);
    let store = Arc::new(Store::new(MAX_AGE));
    let mut passes = Pass::follow(store.clone(), settings.clone(), SCHEDULE, |_| {}, |_| {})?;
    let print = async {
        let mut shown: Option<Vec<Summary>> = None;
        while passes.changed().await.is_ok() {
            let pass = passes.borrow_and_update().clone();
            if !pass.is_synced() {
                continue;
            }
            let overview = scope.overview(&pass.decisions, None);
            if shown.as_ref() == Some(&overview.functions) {
                continue;
            }
            if scope.format == Format::Yaml {
                writeln!(out, "---")?;
            }
            if !scope.format.serialize(out, &overview)? {
                write_changes(scope, shown.as_deref(), &overview.functions, out)?;
            }
            out.flush()?;
            shown = Some(overview.functions);
        }
        Ok(())
    };
    tokio::select! {
        result = print => result,
        _ = Watcher::run_all(&api, &store, &settings.fission_namespace, INTERVAL) => {
            Err(Error::Failed("a watch ended unexpectedly".to_owned()))
        }
    }
}

fn write_changes(
    scope: &Scope,
    old: Option<&[Summary]>,
    new: &[Summary],
    out: &mut Printer,
) -> std::io::Result<()> {
    let old_rows = old.map(|old| scope.table(old).0).unwrap_or_default();
    scope.table(new).write_rows(out, "", |row| !old_rows.iter().any(|old_row| old_row == row))?;
    for function in old.unwrap_or_default() {
        if new.iter().any(|row| row.namespace == function.namespace && row.name == function.name) {
            continue;
        }
        writeln!(out, "{}/{} was deleted or opted out", function.namespace, function.name)?;
    }
    Ok(())
}
