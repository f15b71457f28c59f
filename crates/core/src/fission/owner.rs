//! Which Pods are a Function's own.

use crate::model::{HashMap, Name, Pod};

/// What marks a Pod, a Deployment or an HPA as a Function's own.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Owner {
    pub namespace: Name,
    pub uid: Name,
}

impl Owner {
    pub fn owns(&self, pod: &Pod) -> bool {
        pod.owner.as_ref() == Some(&self.uid) && pod.key.namespace == self.namespace
    }
}

/// By uid, which no two Functions share.
#[derive(Default)]
pub struct Owners(HashMap<Name, Owner>);

impl Owners {
    pub fn owns(&self, pod: &Pod) -> bool {
        pod.owner.as_ref().and_then(|uid| self.0.get(uid)).is_some_and(|owner| owner.owns(pod))
    }

    pub fn contains(&self, owner: &Owner) -> bool {
        self.0.get(&owner.uid) == Some(owner)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Owner> {
        self.0.values()
    }
}

impl FromIterator<Owner> for Owners {
    fn from_iter<I: IntoIterator<Item = Owner>>(owners: I) -> Self {
        Self(owners.into_iter().map(|owner| (owner.uid.clone(), owner)).collect())
    }
}
