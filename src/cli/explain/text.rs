//! An explanation for a reader.

use std::io::{self, Write};

use super::{
    explanation::{Explanation, Sharing},
    nodes,
    replica::Makeup,
};
use crate::cli::output::{BAD, BOLD, DIM, GOOD, OWN, Table, or_dash, paragraph, plural, styled};

fn heading(out: &mut impl Write, title: &str, rest: &str) -> io::Result<()> {
    writeln!(out)?;
    paragraph(out, &format!("{} ", styled(BOLD, title)), rest)
}

impl Explanation {
    pub fn write(&self, out: &mut impl Write, every_node: bool) -> io::Result<()> {
        self.write_head(out)?;
        if let Some(replica) = &self.replica {
            replica.write(out)?;
        }
        if !self.nodes.is_empty() {
            let legend = [(DIM, "# others"), (OWN, "= its replicas"), (GOOD, ". free")];
            heading(
                out,
                "Nodes",
                &format!("({})", legend.map(|(style, text)| styled(style, text)).join(", ")),
            )?;
            nodes::table(&self.nodes, every_node).write(out, "  ")?;
        }
        if !self.quotas.is_empty() {
            heading(out, "Quotas", "")?;
            let mut table = Table::new(["QUOTA", "RESOURCE", "HARD", "OTHERS", "REPLICA", "ROOM"]);
            for quota in &self.quotas {
                let cells = [
                    &quota.name,
                    &quota.resource,
                    &quota.hard,
                    &quota.used_by_others,
                    &quota.per_replica,
                ];
                table.row(cells.into_iter().cloned().chain([quota.room.to_string()]));
            }
            table.write(out, "  ")?;
        }
        if let Some(sharing) = &self.sharing {
            sharing.write(out)?;
        }
        if !self.ways_to_raise.is_empty() {
            heading(out, "To raise it", "")?;
        }
        for way in &self.ways_to_raise {
            paragraph(out, "  - ", &way.action)?;
            if let Some(command) = &way.command {
                writeln!(out, "    {command}")?;
            }
        }

        let mut notes = self.notes.clone();
        if !self.not_modelled.is_empty() {
            notes.push(format!("Not modelled: {}.", self.not_modelled.join(", ")));
        }
        if let Some(deployment) = &self.settings_from {
            notes.push(format!("Settings are those of Deployment {deployment}."));
        }
        if !notes.is_empty() {
            heading(out, "Notes", "")?;
        }
        notes.iter().try_for_each(|note| paragraph(out, "  - ", note))
    }

    fn write_head(&self, out: &mut impl Write) -> io::Result<()> {
        let summary = &self.summary;
        let preview = if summary.opted_in { "" } else { "has not opted in, so this is a preview" };
        let title = styled(BOLD, format!("Function {}/{}", summary.namespace, summary.name));
        paragraph(out, &format!("{title} "), preview)?;
        if summary.numbers.ceiling.is_some() || summary.before.is_some() {
            let ceiling = styled(BOLD, summary.show(|numbers| or_dash(numbers.ceiling)));
            let limit = summary.show(|numbers| or_dash(numbers.limited_by.as_ref()));
            let burst = if self.burst > 0 {
                format!(", with a burst of {}", self.burst)
            } else {
                String::new()
            };
            paragraph(out, "  Ceiling   ", &format!("{ceiling}, limited by {limit}{burst}"))?;
            paragraph(out, "  Capacity  ", &summary.show(|numbers| or_dash(numbers.capacity)))?;
        }
        if let Some(cause) = &summary.cause {
            let label = match summary.state {
                "refused" => "Refused ",
                "unknown" => "Unknown ",
                _ => "But     ",
            };
            paragraph(out, &format!("  {}  ", styled(BAD, label)), cause)?;
        }
        let mut now = vec![format!("MaxScale {}", or_dash(summary.max_scale))];
        if let Some(maximum) = summary.hpa_max_replicas {
            now.push(format!("HPA maximum {maximum}"));
        }
        now.push(plural(summary.replicas, "replica"));
        if summary.pending > 0 {
            now.push(format!("{} Pending", summary.pending));
        }
        paragraph(out, "  Now       ", &now.join(", "))
    }
}

impl Makeup {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let total: Vec<_> =
            self.requests.iter().map(|(name, request)| format!("{name} {request}")).collect();
        let total = if total.is_empty() { "nothing".to_owned() } else { total.join(", ") };
        heading(out, "One replica", &format!("requests {total}"))?;
        let mut table = Table::new(["CONTAINER", "REQUESTS", "FROM"]);
        for parts in self.parts.chunk_by(|a, b| (&a.container, &a.from) == (&b.container, &b.from))
        {
            let requests: Vec<_> =
                parts.iter().map(|part| format!("{} {}", part.resource, part.request)).collect();
            // Two to a row fit 80 columns.
            for pair in requests.chunks(2) {
                table.row([parts[0].container.clone(), pair.join(", "), parts[0].from.clone()]);
            }
        }
        table.write(out, "  ")
    }
}

impl Sharing {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let Self { share, alone, weight, .. } = self;
        let about = if self.exact { "" } else { "about " };
        heading(
            out,
            "Fair share",
            &format!("{about}{share} at weight {weight}, of {alone} if it were alone"),
        )?;
        let mut table = Table::new(["COMPETITOR", "WEIGHT", "DEMAND", "SHARE"]);
        for competitor in &self.competitors {
            let demand =
                competitor.demand.map_or_else(|| "busy".to_owned(), |demand| demand.to_string());
            table.row([
                competitor.function.clone(),
                competitor.weight.to_string(),
                demand,
                competitor.share.to_string(),
            ]);
        }
        if self.competitors.is_empty() { Ok(()) } else { table.write(out, "  ") }
    }
}
