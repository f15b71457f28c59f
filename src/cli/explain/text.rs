//! An explanation for a reader.

use std::io::{self, Write};

use super::{
    explanation::{Explanation, Sharing},
    nodes,
    replica::Makeup,
    tiers::Tiers,
};
use crate::cli::{
    output::{BAD, BOLD, DIM, GOOD, OWN, Table, or_dash, paragraph, plural, styled},
    summary::Summary,
};
use autofission_core::model::Tier;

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
        if let Some(tiers) = &self.tiers {
            tiers.write(out)?;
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
                let room = match quota.exempt {
                    0 => quota.room.to_string(),
                    exempt => format!("{}, with {exempt} base uncharged", quota.room),
                };
                table.row(cells.into_iter().cloned().chain([room]));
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
        now.push(replicas_by_tier(summary));
        if summary.pending > 0 {
            now.push(format!("{} Pending", summary.pending));
        }
        paragraph(out, "  Now       ", &now.join(", "))
    }
}

fn replicas_by_tier(summary: &Summary) -> String {
    let replicas = plural(summary.replicas, "replica");
    if !summary.has_tiers || summary.replicas == 0 {
        return replicas;
    }
    let tiers = format!("{} base, {} surplus", summary.base_replicas, summary.surplus_replicas);
    match summary.untiered_replicas {
        0 => format!("{replicas} ({tiers})"),
        untiered => format!("{replicas} ({tiers}, {untiered} without a tier)"),
    }
}

impl Tiers {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let base = plural(self.max_base_replicas, "base replica");
        let grace = self.surplus_grace_seconds;
        heading(out, "Tiers", &format!("{base}, then surplus replicas that end within {grace} s"))?;
        let mut table = Table::new(["TIER", "CLASS", "PRIORITY", "PREEMPTS"]);
        for (tier, class) in [(Tier::Base, &self.base), (Tier::Surplus, &self.surplus)] {
            table.row([
                tier.name().to_owned(),
                or_dash(class.priority_class.as_ref()),
                class.priority.to_string(),
                if class.preempts { "yes" } else { "no" }.to_owned(),
            ]);
        }
        table.write(out, "  ")?;
        if self.base_needs_preemption {
            let text =
                "Its base replicas fit only by preempting other Functions' surplus replicas.";
            paragraph(out, "  ", text)?;
        }
        Ok(())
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
