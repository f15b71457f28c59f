//! The scheduler's rules over a [`World`], and a search of every packing. It knows nothing of
//! shares or of the order of filling.

use fastrand::Rng;

use super::world::{Packing, World};

impl World {
    fn free(&self, node: usize, here: &[u32], resource: usize) -> i64 {
        let used = self.tenants.iter().zip(here).map(|(t, n)| t.size[resource] * i64::from(*n));
        self.machines[node].free[resource] - used.sum::<i64>()
    }

    /// Whether the API server would create one more replica, given each Function's Pods.
    pub fn within_quota(&self, tenant: usize, pods: impl Fn(usize) -> u32) -> bool {
        let limited = self.tenants.iter().enumerate().filter(|(_, t)| t.limited);
        let (cpu, count) = limited.fold((0, 0), |(cpu, count), (index, t)| {
            let pods = i64::from(pods(index)) + i64::from(index == tenant);
            (cpu + t.size[0] * pods, count + pods)
        });
        !self.tenants[tenant].limited || (cpu <= self.quota.0 && count <= self.quota.1)
    }

    /// Whether the scheduler would bind one more replica there. It knows nothing of `min-free`.
    pub fn binds(&self, packing: &Packing, tenant: usize, node: usize) -> bool {
        let own = &self.tenants[tenant];
        let machine = &self.machines[node];
        let clashes = |there: usize, other: usize| {
            let other = &self.tenants[other];
            let same_zone = self.machines[there].zone == machine.zone;
            let avoids = |shuns: Option<(u8, bool)>, team| {
                shuns.is_some_and(|(it, zonal)| it == team && (there == node || zonal && same_zone))
            };
            (there == node && own.port && other.port)
                || avoids(own.shuns, other.team)
                || avoids(other.shuns, own.team)
        };
        !machine.cordoned
            && own.pool.is_none_or(|pool| pool == machine.pool)
            && (0..3).all(|r| self.free(node, &packing[node], r) >= own.size[r])
            && packing.iter().enumerate().all(|(there, counts)| {
                (0..counts.len()).all(|other| counts[other] == 0 || !clashes(there, other))
            })
    }

    /// By the node's resources alone, beyond what `min-free` keeps.
    pub fn has_room(&self, packing: &Packing, tenant: usize, node: usize) -> bool {
        let own = &self.tenants[tenant];
        let kept_free = [own.min_free_cpu, 0, 0];
        (0..3).all(|r| self.free(node, &packing[node], r) >= own.size[r] + kept_free[r])
    }

    fn takes(&self, packing: &Packing, tenant: usize, node: usize) -> bool {
        let own = &self.tenants[tenant];
        self.binds(packing, tenant, node)
            && self.free(node, &packing[node], 0) >= own.size[0] + own.min_free_cpu
            && self.within_quota(tenant, |index| total(packing, index))
    }

    /// Starts replicas wherever they fit, and only then cordons.
    pub fn scatter(&mut self, rng: &mut Rng) {
        let mut open = self.clone();
        for machine in &mut open.machines {
            machine.cordoned = false;
        }
        for _ in 0..rng.usize(..=6 * self.machines.len()) {
            let node = rng.usize(..self.machines.len());
            let index = rng.usize(..self.tenants.len());
            let tenant = &self.tenants[index];
            if self.held(index) < tenant.replicas.min(tenant.cap.unwrap_or(u32::MAX))
                && open.takes(&self.running, index, node)
            {
                self.running[node][index] += 1;
            }
        }
    }

    /// Whether some packing has these totals, and leaves no room for any of the `hungry`.
    /// Replicas on cordoned nodes need room elsewhere too.
    pub fn can_pack(&self, totals: &[u32], hungry: &[usize]) -> bool {
        let mut packing = self.running.clone();
        for here in &mut packing {
            here.fill(0);
        }
        // Those that keep the most free go first, while it still is.
        let mut order: Vec<_> = (0..totals.len()).collect();
        order.sort_by_key(|index| -self.tenants[*index].min_free_cpu);
        let missing = |index: usize| totals[index].saturating_sub(total(&packing, index)) as usize;
        let replicas: Vec<_> =
            order.into_iter().flat_map(|index| vec![index; missing(index)]).collect();
        self.search(&mut packing, &replicas, 0, hungry)
    }

    /// Replicas of one Function are alike, so each starts looking at the node of the one before.
    fn search(&self, packing: &mut Packing, left: &[usize], from: usize, hungry: &[usize]) -> bool {
        let nodes = self.machines.len();
        let Some((&tenant, rest)) = left.split_first() else {
            return hungry
                .iter()
                .all(|index| (0..nodes).all(|node| !self.takes(packing, *index, node)));
        };
        (from..nodes).any(|node| {
            self.takes(packing, tenant, node) && {
                packing[node][tenant] += 1;
                let from = if rest.first() == Some(&tenant) { node } else { 0 };
                let found = self.search(packing, rest, from, hungry);
                packing[node][tenant] -= 1;
                found
            }
        })
    }
}

fn total(packing: &Packing, tenant: usize) -> u32 {
    packing.iter().map(|node| node[tenant]).sum()
}
