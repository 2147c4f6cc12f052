//! A call's `idempotency_key`.

use std::collections::BTreeMap;

use super::Call;
use crate::base::{Key, Lock, Name};
use crate::event::{Advice, advise};
use crate::types::StopCause;

impl Call {
    /// Names the call's effect. `None` stands for a value that names none.
    pub fn idempotency_key(&mut self, effect: Option<Key>) {
        let Some(effect) = effect else {
            // Its key could be another effect's, which would then be skipped.
            let why = "its `idempotency_key` is `None` or `()`, or could not be serialized".into();
            return self.refuse_later(StopCause::Misconfigured { why });
        };
        self.warn_of_shared_name();
        let key = Key::of(&("effect", &self.tool.name, self.key, effect));
        self.attempt.context.attempt.share().call.key.named.get_or_init(|| key);
    }

    /// Functions in two modules or types can have one name by accident.
    fn warn_of_shared_name(&self) {
        static FIRST_NAMED: Lock<BTreeMap<&str, u64>> = Lock::new(BTreeMap::new());
        let (Name::Static(name), id) = (&self.tool.name, self.tool.id()) else { return };
        let first = *FIRST_NAMED.lock().entry(name).or_insert(id);
        if first != id {
            advise(name, id, Advice::SharedKeyName);
        }
    }
}
