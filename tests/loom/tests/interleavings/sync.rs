//! Stand-ins for the runtime's `sync` module. Its constructors are `const` and loom's are not, so
//! each is made on first use, which a test must see to before it spawns.

use std::cell::{Cell, OnceCell};
use std::fmt;
use std::ops::Deref;

use loom::sync::{Mutex, MutexGuard, atomic};

pub struct Lazy<T, Made> {
    start: Cell<Option<T>>,
    made: OnceCell<Made>,
}

impl<T, Made> Lazy<T, Made> {
    pub const fn new(start: T) -> Self {
        Lazy { start: Cell::new(Some(start)), made: OnceCell::new() }
    }
}

impl<T, Made: From<T>> Deref for Lazy<T, Made> {
    type Target = Made;

    fn deref(&self) -> &Made {
        self.made.get_or_init(|| self.start.take().unwrap().into())
    }
}

pub type AtomicU64 = Lazy<u64, atomic::AtomicU64>;
pub type AtomicI64 = Lazy<i64, atomic::AtomicI64>;
pub type Lock<T> = Lazy<T, Mutex<T>>;

impl<T> Lock<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        (**self).lock().unwrap()
    }
}

impl<T> fmt::Debug for Lock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Lock")
    }
}
