//! `#[derive(Classify)]`, under the strictest lints that a user's crate may have.

#![forbid(unsafe_code, unused_imports)]
#![deny(deprecated, unused, unused_qualifications, clippy::pedantic, clippy::nursery)]

use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use resilient_tools::{Classifiable, Classify, Fault, Kind, Stop, register_classify};

const WAIT: Duration = Duration::from_secs(7);

#[derive(Debug, thiserror::Error, Classify)]
enum SearchError {
    #[error("slow down")]
    #[kind(rate_limited)]
    Busy {
        #[retry_after]
        wait: Option<Duration>,
    },
    #[error("bad query")]
    #[kind(invalid_input)]
    BadQuery(String),
    #[error(transparent)]
    #[kind(transparent)]
    Stopped(#[from] Stop),
    #[error("cannot read {path}")]
    #[kind(transparent)]
    Read { path: String, source: io::Error },
    #[error(transparent)]
    #[kind(transparent)]
    Other(#[from] anyhow::Error),
}

#[test]
fn variants_give_their_kinds_and_hints() {
    let limited = Fault::new(Kind::RateLimited);
    assert_eq!(SearchError::Busy { wait: None }.classify(), limited);
    assert_eq!(SearchError::Busy { wait: Some(WAIT) }.classify(), limited.with_retry_after(WAIT));
    assert_eq!(SearchError::BadQuery("timed out".into()).classify(), Kind::InvalidInput.into());
}

#[test]
fn transparent_asks_the_only_field_or_the_source() {
    let read = SearchError::Read { path: "a".into(), source: io::ErrorKind::NotFound.into() };
    assert_eq!(read.classify().kind(), Kind::NotFound);
    let other = SearchError::Other(anyhow::anyhow!("connection refused"));
    assert_eq!(other.classify().kind(), Kind::Network);
}

#[test]
fn a_marked_source_outranks_a_field_of_that_name() {
    #[derive(Debug, thiserror::Error, Classify)]
    #[error("cannot copy {source}")]
    #[kind(transparent)]
    struct Copying {
        source: String,
        #[source]
        cause: io::Error,
    }
    let error = Copying { source: "a.txt".into(), cause: io::ErrorKind::TimedOut.into() };
    assert_eq!(error.classify().kind(), Kind::Timeout);
}

#[test]
fn wrappers_around_an_unknown_error_are_not_asked_exponentially_often() {
    #[derive(Debug, thiserror::Error, Classify)]
    #[error("{0}")]
    #[kind(transparent)]
    struct Within(&'static str, #[source] anyhow::Error);

    #[derive(Debug, thiserror::Error)]
    #[error("odd")]
    struct Root;
    static ASKED: AtomicU32 = AtomicU32::new(0);
    register_classify!(Root, |_| {
        assert!(ASKED.fetch_add(1, Ordering::Relaxed) < 1_000);
        Kind::Unknown.into()
    });

    let bury = |root| (0..40).fold(root, |error, _| anyhow::Error::new(Within("step", error)));
    assert_eq!(bury(Root.into()).fault().kind(), Kind::Unknown);
    assert_eq!(bury(Fault::new(Kind::Auth).into()).fault().kind(), Kind::Auth);
    let worded = bury(Within("connection refused", bury(Root.into())).into());
    assert_eq!(worded.fault().kind(), Kind::Network);
}

#[test]
fn a_derived_error_is_known_inside_a_dynamic_one() {
    let error = anyhow::Error::new(SearchError::Busy { wait: Some(WAIT) }).context("searching");
    assert_eq!(error.fault(), Fault::new(Kind::RateLimited).with_retry_after(WAIT));
}

#[test]
fn an_enum_can_have_a_default_and_need_not_be_an_error() {
    #[derive(Classify)]
    #[kind(execution_error)]
    enum Build {
        Failed,
        #[kind(TIMEOUT)]
        Slow,
    }
    assert_eq!(Build::Failed.classify().kind(), Kind::ExecutionError);
    assert_eq!(Build::Slow.classify().kind(), Kind::Timeout);
}

#[test]
fn structs_of_every_shape() {
    #[derive(Classify)]
    #[kind(auth)]
    struct Unit;
    #[derive(Classify)]
    #[kind(overloaded)]
    struct Tuple(#[retry_after] Duration);
    #[derive(Classify)]
    #[kind(transparent)]
    struct Named {
        r#type: Fault,
        #[retry_after]
        wait: Option<Duration>,
    }
    let hinted = Fault::new(Kind::Overloaded).with_retry_after(WAIT);
    assert_eq!(Unit.classify().kind(), Kind::Auth);
    assert_eq!(Tuple(WAIT).classify(), hinted);
    assert_eq!(Named { r#type: hinted, wait: None }.classify(), hinted);
    assert_eq!(Named { r#type: Kind::Overloaded.into(), wait: Some(WAIT) }.classify(), hinted);
}

#[test]
fn only_transparent_parameters_are_bound() {
    #[derive(Classify)]
    enum Either<'a, E, T, const N: usize> {
        #[kind(transparent)]
        Inner(Box<E>),
        #[kind(conflict)]
        Held(&'a [T; N]),
    }
    let held = Either::<Kind, u8, 1>::Held(&[1]);
    assert!(matches!(held, Either::Held([1])));
    assert_eq!(held.classify().kind(), Kind::Conflict);
    assert_eq!(Either::<_, u8, 1>::Inner(Box::new(Kind::Auth)).classify().kind(), Kind::Auth);
}

#[test]
fn a_generic_type_can_hold_itself() {
    #[derive(Classify)]
    enum Tree<E> {
        #[kind(transparent)]
        Leaf(E),
        #[kind(transparent)]
        #[allow(clippy::use_self, reason = "the type's own name is what is tested")]
        Branch(Box<Tree<E>>),
    }
    assert_eq!(Tree::Branch(Box::new(Tree::Leaf(Kind::Auth))).classify().kind(), Kind::Auth);
}

#[test]
fn only_the_users_own_uses_of_a_deprecated_type_are_reported() {
    #[derive(Classify)]
    #[deprecated]
    #[kind(auth)]
    struct Old;
    #[expect(deprecated)]
    let fault = Old.classify();
    assert_eq!(fault.kind(), Kind::Auth);
}

#[test]
fn an_instance_of_a_generic_type_is_known_once_registered() {
    #[derive(Debug, thiserror::Error, Classify)]
    #[error("held")]
    #[kind(conflict)]
    struct Held<T>(T);
    register_classify!(Held<u8>);

    assert_eq!(anyhow::Error::new(Held(1_u8)).fault().kind(), Kind::Conflict);
    assert_eq!(anyhow::Error::new(Held(1_u16)).fault().kind(), Kind::Unknown);
}

#[test]
fn an_empty_enum_derives() {
    #[derive(Classify)]
    enum Never {}
    assert_eq!(None::<Never>.map(|never| never.classify()), None);
}

#[test]
fn every_kind_has_the_variant_that_the_derive_names() {
    for kind in Kind::ALL {
        assert_eq!(format!("{kind:?}").to_lowercase(), kind.name().replace('_', ""));
    }
}

mod facade {
    pub use resilient_tools as tools;
}

#[test]
fn the_runtime_can_be_named_by_any_path() {
    #[derive(Debug, thiserror::Error, Classify)]
    #[error("gone")]
    #[classify(crate = self::facade::tools)]
    #[kind(not_found)]
    struct Gone;
    assert_eq!(anyhow::Error::new(Gone).fault().kind(), Kind::NotFound);
}
