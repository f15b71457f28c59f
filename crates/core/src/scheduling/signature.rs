//! A cache key of any type, so that each filter can choose its own.

use std::{
    any::Any,
    hash::{Hash, Hasher},
    sync::Arc,
};

/// Equal to another if both were made of equal values of one type.
#[derive(Clone)]
pub struct Signature(Arc<dyn Key>);

impl Signature {
    pub fn of(value: impl Any + Eq + Hash + Send + Sync) -> Self {
        Self(Arc::new(value))
    }
}

trait Key: Any + Send + Sync {
    fn equals(&self, other: &dyn Any) -> bool;
    fn hash_into(&self, hasher: &mut dyn Hasher);
}

impl<T: Any + Eq + Hash + Send + Sync> Key for T {
    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }

    fn hash_into(&self, mut hasher: &mut dyn Hasher) {
        self.hash(&mut hasher);
    }
}

impl PartialEq for Signature {
    fn eq(&self, other: &Self) -> bool {
        let other: &dyn Key = &*other.0;
        Key::equals(&*self.0, other)
    }
}

impl Eq for Signature {}

impl Hash for Signature {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Key::hash_into(&*self.0, hasher);
    }
}
