//! An explanation for a reader.

use std::{collections::BTreeMap, io};

use super::{
    cuts::Cut,
    explanation::{Explanation, Sharing},
    nodes,
    replica::Makeup,
    tiers::Tiers,
};
use crate::cli::{
    line::{Line, styled},
    output::{BAD, BOLD, DIM, GOOD, OWN, Table, or_dash, plural},
    printer::Printer,
    summary::Summary,
};
use autofission_core::{model::Tier, plan::Limit};

/// Of one cut, unless the output is wide.
const MAX_NAMED_VICTIMS: usize = 5;

fn heading(out: &mut Printer, title: &str, rest: impl Into<Line>) -> io::Result<()> {
    writeln!(out)?;
    out.paragraph(styled(BOLD, title) + " ", rest)
}

impl Explanation {
    pub fn write(&self, out: &mut Printer, wide: bool) -> io::Result<()> {
        self.write_head(out)?;
        self.write_cuts(out, wide)?;
        self.write_claims(out)?;
        if let Some(replica) = &self.replica {
            replica.write(out)?;
        }
        if let Some(tiers) = &self.tiers {
            tiers.write(out)?;
        }
        if !self.nodes.is_empty() {
            let others = styled(DIM, "# others");
            let own = styled(OWN, "= its replicas");
            let free = styled(GOOD, ". free");
            heading(out, "Nodes", Line::from("(") + others + ", " + own + ", " + free + ")")?;
            nodes::table(&self.nodes, wide).write(out, "  ")?;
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
            // More capacity need not raise a ceiling that follows the running replicas.
            let follows_replicas = self.summary.hold.is_some() || self.is_limited_by_a_claim();
            heading(
                out,
                if follows_replicas { "To give it more room" } else { "To raise it" },
                "",
            )?;
        }
        for way in &self.ways_to_raise {
            out.paragraph("  - ", &way.action)?;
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
        notes.iter().try_for_each(|note| out.paragraph("  - ", note))
    }

    fn write_head(&self, out: &mut Printer) -> io::Result<()> {
        let summary = &self.summary;
        let preview = if summary.opted_in { "" } else { "has not opted in, so this is a preview" };
        let title = styled(BOLD, format!("Function {}/{}", summary.namespace, summary.name));
        out.paragraph(title + " ", preview)?;
        if summary.numbers.ceiling.is_some() || summary.before.is_some() {
            let ceiling = styled(BOLD, summary.show(|numbers| or_dash(numbers.ceiling)));
            let limit = summary.show(|numbers| or_dash(numbers.limited_by.as_ref()));
            let burst = if self.burst > 0 && self.arithmetic.is_none() && summary.hold.is_none() {
                format!(", with a burst of {}", self.burst)
            } else {
                String::new()
            };
            out.paragraph("  Ceiling   ", ceiling + ", limited by " + limit + burst)?;
            out.paragraph("  Capacity  ", summary.show(|numbers| or_dash(numbers.capacity)))?;
        }
        if let Some(hold) = &summary.hold {
            out.paragraph("  Held      ", &hold.message)?;
        }
        if let Some(rejection) = &summary.rejection {
            out.paragraph(Line::from("  ") + styled(BAD, "Rejected") + "  ", rejection)?;
        }
        if let Some(cause) = &summary.cause {
            let label = match summary.state {
                "refused" => "Refused ",
                "unknown" => "Unknown ",
                _ => "But     ",
            };
            out.paragraph(Line::from("  ") + styled(BAD, label) + "  ", cause)?;
        }
        let mut now = vec![format!("MaxScale {}", or_dash(summary.max_scale))];
        if let Some(maximum) = summary.hpa_max_replicas {
            now.push(format!("HPA maximum {maximum}"));
        }
        now.push(replicas_by_tier(summary));
        if summary.pending > 0 {
            now.push(format!("{} Pending", summary.pending));
        }
        out.paragraph("  Now       ", now.join(", "))
    }

    fn is_limited_by_a_claim(&self) -> bool {
        self.summary.numbers.limited_by == Some(Limit::Claim.to_string())
    }

    fn write_cuts(&self, out: &mut Printer, wide: bool) -> io::Result<()> {
        let Some(arithmetic) = &self.arithmetic else { return Ok(()) };
        heading(out, if self.cuts.is_empty() { "Kept at" } else { "Cuts end" }, arithmetic)?;
        for cut in &self.cuts {
            let text = format!("{} for {}: {}", cut.count, cut.claimant, victims(cut, wide));
            out.paragraph("  - ", &text)?;
        }
        Ok(())
    }

    fn write_claims(&self, out: &mut Printer) -> io::Result<()> {
        if !self.claims.is_empty() {
            heading(out, "Its claims", "")?;
        }
        for claim in &self.claims {
            let first = if claim.first_replica { ", its first replica" } else { "" };
            let text =
                format!("For {}{first}: {}, as {}.", claim.claimant, claim.state, claim.message);
            out.paragraph("  - ", &text)?;
        }
        Ok(())
    }
}

fn victims(cut: &Cut, wide: bool) -> String {
    if cut.victims.is_empty() {
        return "the ReplicaSet chooses which".to_owned();
    }
    let named = if wide { cut.victims.len() } else { cut.victims.len().min(MAX_NAMED_VICTIMS) };
    let mut by_node = BTreeMap::<&str, Vec<&str>>::new();
    for victim in &cut.victims[..named] {
        by_node.entry(&victim.node).or_default().push(&victim.pod);
    }
    let mut parts = Vec::new();
    for (node, pods) in by_node {
        parts.push(format!("{} on node {node}", pods.join(", ")));
    }
    if named < cut.victims.len() {
        parts.push(format!("and {} more, which -o wide lists", cut.victims.len() - named));
    }
    parts.join("; ")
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
    fn write(&self, out: &mut Printer) -> io::Result<()> {
        let base = plural(self.max_base_replicas, "base replica");
        let grace = self.surplus_grace_seconds;
        heading(out, "Tiers", format!("{base}, then surplus replicas that end within {grace} s"))?;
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
        if self.drain {
            out.paragraph("  ", "Each gets a drain, and ends as soon as its requests have.")?;
        } else if let Some(cause) = &self.no_drain_because {
            out.paragraph("  ", format!("None gets a drain, because {cause}."))?;
        }
        if self.base_needs_preemption {
            let text =
                "Its base replicas fit only once other Functions' surplus replicas give way.";
            out.paragraph("  ", text)?;
        }
        Ok(())
    }
}

impl Makeup {
    fn write(&self, out: &mut Printer) -> io::Result<()> {
        let total: Vec<_> =
            self.requests.iter().map(|(name, request)| format!("{name} {request}")).collect();
        let total = if total.is_empty() { "nothing".to_owned() } else { total.join(", ") };
        heading(out, "One replica", format!("requests {total}"))?;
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
    fn write(&self, out: &mut Printer) -> io::Result<()> {
        let Self { share, alone, weight, .. } = self;
        heading(
            out,
            "Fair share",
            format!("{share} at weight {weight}, of {alone} if it were alone"),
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
