//! Where events go: to a run, and on to metrics and observers.

use std::sync::Arc;
use std::time::SystemTime;

use super::{Event, Queue, observer};
use crate::base::listeners;

/// A run, as the calls and breakers that report to it see it.
pub(crate) trait Sink: Send + Sync {
    fn emit(&self, event: Event);
}

/// The slot for the current sink. The folder that knows the current run fills it, at link time.
pub(crate) struct SinkSource(pub(crate) fn() -> Option<Arc<dyn Sink>>);
inventory::collect!(SinkSource);

/// The run that this code is in, for events that belong to no call.
pub(crate) fn current_sink() -> Option<Arc<dyn Sink>> {
    inventory::iter::<SinkSource>().find_map(|source| source.0())
}

/// The seam through which the test kit sees every event.
#[cfg(feature = "testing")]
pub(crate) struct Recorder(pub(crate) fn(&Event));
#[cfg(feature = "testing")]
inventory::collect!(Recorder);

/// Whether events matter outside a run.
#[inline]
pub(crate) fn listening() -> bool {
    cfg!(feature = "metrics") || listeners::active()
}

/// Gives an event to these observers, and to whatever listens process-wide.
pub(crate) fn deliver(mut event: Event, observers: &[Queue]) {
    #[cfg(feature = "metrics")]
    super::metrics::record(&event);
    if !observers.is_empty() || listeners::active() {
        event.time = SystemTime::now();
        #[cfg(feature = "testing")]
        inventory::iter::<Recorder>().for_each(|recorder| recorder.0(&event));
        observer::push(&event, observers);
    }
}
