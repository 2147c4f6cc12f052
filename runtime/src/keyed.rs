//! State for each host, tenant or model, in bounded tables.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Deref;
use std::sync::Arc;

use serde::Serialize;
use siphasher::sip128::{Hasher128, SipHasher13};

use crate::fingerprint::{Digest, Fingerprint};
use crate::sync::Lock;

/// Stands for a user's key, whose text is never kept. It is the same in every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Key(pub(crate) u128);

impl Digest for SipHasher13 {
    fn start() -> Self {
        SipHasher13::new()
    }
}

impl Key {
    /// The key that stands for `value`.
    pub fn of<T: Serialize + ?Sized>(value: &T) -> Key {
        let mut fingerprint = Fingerprint::<SipHasher13>::new();
        // A value that fails half way still names some state, by the half that was read.
        let _ = fingerprint.add(value);
        Key(fingerprint.0.finish128().as_u128())
    }

    /// This key within `outer`: a model of one tenant, say.
    pub(crate) fn within(self, outer: Option<Key>) -> Key {
        outer.map_or(self, |outer| Key::of(&(outer, self)))
    }
}

/// State that a full table may have to forget.
pub(crate) trait Forgettable {
    /// Whether fresh state would behave much the same.
    fn is_at_rest(&self) -> bool;
}

/// A map of at most `CAPACITY` entries, beside those in use. When full it forgets a quarter of its entries: those at rest first,
/// the longest idle first, and never one in use.
pub(crate) struct Table<K, T, const CAPACITY: usize = 50_000>(Lock<Option<Entries<K, T>>>);

struct Entries<K, T> {
    map: HashMap<K, (Arc<T>, u64)>,
    uses: u64,
    /// The size at which to forget. It is above the capacity while most entries are in use.
    full: usize,
}

impl<K: Hash + Eq + Copy, T: Forgettable, const CAPACITY: usize> Table<K, T, CAPACITY> {
    pub(crate) const fn new() -> Self {
        Table(Lock::new(None))
    }

    pub(crate) fn get(&self, key: K, fresh: impl FnOnce() -> T) -> Arc<T> {
        let mut entries = self.0.lock();
        let entries =
            entries.get_or_insert_with(|| Entries { map: HashMap::new(), uses: 0, full: CAPACITY });
        if entries.map.len() >= entries.full && !entries.map.contains_key(&key) {
            entries.forget_some(CAPACITY);
        }
        entries.uses += 1;
        let (state, used) = entries.map.entry(key).or_insert_with(|| (Arc::new(fresh()), 0));
        *used = entries.uses;
        Arc::clone(state)
    }

    pub(crate) fn find(&self, key: K) -> Option<Arc<T>> {
        self.0.lock().as_ref()?.map.get(&key).map(|(state, _)| Arc::clone(state))
    }

    pub(crate) fn all(&self) -> Vec<(K, Arc<T>)> {
        let entries = self.0.lock();
        let entries = entries.iter().flat_map(|entries| &entries.map);
        entries.map(|(key, (state, _))| (*key, Arc::clone(state))).collect()
    }
}

impl<K: Hash + Eq + Copy, T: Forgettable> Entries<K, T> {
    fn forget_some(&mut self, capacity: usize) {
        let idle = self.map.iter().filter(|(_, (state, _))| Arc::strong_count(state) == 1);
        let mut idle: Vec<_> =
            idle.map(|(key, (state, used))| (!state.is_at_rest(), *used, *key)).collect();
        idle.sort_unstable_by_key(|&(active, used, _)| (active, used));
        for (_, _, key) in idle.iter().take(self.map.len() - capacity * 3 / 4) {
            self.map.remove(key);
        }
        self.full = capacity.max(self.map.len() + capacity / 4);
    }
}

/// One state for calls without a key, and one for each key.
pub(crate) struct Keyed<T> {
    pub(crate) plain: T,
    pub(crate) table: Table<Key, T>,
    /// The states of each test's sandbox, which sees no others.
    #[cfg(feature = "testing")]
    sandboxed: Table<(u64, Option<Key>), T>,
}

impl<T: Forgettable> Keyed<T> {
    pub(crate) const fn new(plain: T) -> Self {
        Keyed {
            plain,
            table: Table::new(),
            #[cfg(feature = "testing")]
            sandboxed: Table::new(),
        }
    }

    pub(crate) fn get(&self, key: Option<Key>, fresh: impl FnOnce() -> T) -> Held<'_, T> {
        #[cfg(feature = "testing")]
        if let Some(sandbox) = crate::testing::hooks::sandbox() {
            return Held::Keyed(self.sandboxed.get((sandbox, key), fresh));
        }
        match key {
            None => Held::Plain(&self.plain),
            Some(key) => Held::Keyed(self.table.get(key, fresh)),
        }
    }

    /// The state of every key.
    pub(crate) fn of_keys(&self) -> Vec<Arc<T>> {
        #[cfg(feature = "testing")]
        if let Some(sandbox) = crate::testing::hooks::sandbox() {
            let all = self.sandboxed.all().into_iter();
            let own = all.filter(|((owner, key), _)| *owner == sandbox && key.is_some());
            return own.map(|(_, state)| state).collect();
        }
        self.table.all().into_iter().map(|(_, state)| state).collect()
    }
}

/// State in use, which its table will not forget.
pub(crate) enum Held<'a, T> {
    Plain(&'a T),
    Keyed(Arc<T>),
}

impl<T> Clone for Held<'_, T> {
    fn clone(&self) -> Self {
        match self {
            Held::Plain(state) => Held::Plain(state),
            Held::Keyed(state) => Held::Keyed(Arc::clone(state)),
        }
    }
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self {
            Held::Plain(state) => state,
            Held::Keyed(state) => state,
        }
    }
}
