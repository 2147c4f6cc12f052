//! Source chains, and the types that are classified with no code from the user.

use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

use anyhow::anyhow;
use resilient_tools::{Classifiable, Classify, Fault, Kind, register_classify};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Wrapper(&'static str, #[source] Box<dyn Error + Send + Sync>);

fn refused() -> io::Error {
    io::ErrorKind::ConnectionRefused.into()
}

#[test]
fn every_kind_of_dynamic_error_is_classified() {
    let faults = [
        anyhow::Error::new(refused()).context("fetching").fault(),
        eyre::Report::new(refused()).wrap_err("fetching").fault(),
        (Box::new(refused()) as Box<dyn Error>).fault(),
        (Box::new(refused()) as Box<dyn Error + Send>).fault(),
        (Box::new(refused()) as Box<dyn Error + Send + Sync>).fault(),
        (std::sync::Arc::new(refused()) as std::sync::Arc<dyn Error + Send + Sync>).fault(),
    ];
    assert_eq!(faults, [Fault::new(Kind::Network); 6]);
}

#[test]
fn a_known_type_outranks_the_words_around_it() {
    let error = anyhow!(io::Error::from(io::ErrorKind::NotFound)).context("the lookup timed out");
    assert_eq!(error.fault().kind(), Kind::NotFound);
}

#[test]
fn the_outermost_type_with_an_answer_wins() {
    let under = |kind| anyhow!(Fault::new(kind).because(Wrapper("outer", refused().into())));
    assert_eq!(under(Kind::Auth).fault().kind(), Kind::Auth);
    assert_eq!(under(Kind::Unknown).fault().kind(), Kind::Network);
}

#[test]
fn words_decide_when_no_type_does() {
    let error = anyhow!("Rate limit exceeded: retry after 5s").context("searching");
    assert_eq!(
        error.fault(),
        Fault::new(Kind::RateLimited).with_retry_after(Duration::from_secs(5))
    );
    assert_eq!(anyhow!("no idea").context("searching").fault().kind(), Kind::Unknown);
}

#[test]
fn a_kind_can_be_raised_in_a_dynamic_error() {
    let fault = Fault::new(Kind::VerificationFailed);
    let with_message = anyhow!(fault.because("the totals differ"));
    assert_eq!(with_message.to_string(), "the totals differ");
    assert_eq!(with_message.fault(), fault);
    assert_eq!(anyhow!(fault).context("checking").fault(), fault);
    assert_eq!(anyhow!(Kind::VerificationFailed).fault(), fault);
}

#[test]
fn a_written_impl_and_a_foreign_type_can_be_registered() {
    #[derive(Debug, thiserror::Error)]
    #[error("locked")]
    struct Locked;
    impl Classify for Locked {
        fn classify(&self) -> Fault {
            Kind::Conflict.into()
        }
    }
    register_classify!(Locked);
    register_classify!(std::net::AddrParseError, |_| Kind::InvalidInput.into());

    assert_eq!(anyhow!(Locked).fault().kind(), Kind::Conflict);
    let foreign = "here".parse::<std::net::IpAddr>().unwrap_err();
    assert_eq!(anyhow!(foreign).fault().kind(), Kind::InvalidInput);
}

#[test]
fn io_errors_go_by_their_kind() {
    use io::ErrorKind as Io;
    for (io, kind) in [
        (Io::TimedOut, Kind::Timeout),
        (Io::WouldBlock, Kind::Timeout),
        (Io::ConnectionReset, Kind::Network),
        (Io::UnexpectedEof, Kind::Network),
        (Io::ResourceBusy, Kind::Conflict),
        (Io::InvalidInput, Kind::InvalidInput),
        (Io::NotFound, Kind::NotFound),
        (Io::PermissionDenied, Kind::PermissionDenied),
        (Io::StorageFull, Kind::QuotaExhausted),
        (Io::Other, Kind::Unknown),
    ] {
        assert_eq!(io::Error::from(io).classify().kind(), kind, "{io:?}");
    }
}

#[test]
fn an_io_error_is_searched_inside() {
    let fault = Fault::new(Kind::Overloaded).with_retry_after(Duration::from_secs(3));
    assert_eq!(io::Error::new(io::ErrorKind::InvalidData, fault).classify(), fault);
    assert_eq!(anyhow!(io::Error::other(io::Error::other(fault))).fault(), fault);
    assert_eq!(
        io::Error::new(io::ErrorKind::NotFound, "timed out").classify().kind(),
        Kind::NotFound
    );

    let dns = io::Error::other("failed to lookup address information: Name or service not known");
    assert_eq!(dns.classify().kind(), Kind::Network);
}

#[tokio::test(start_paused = true)]
async fn an_elapsed_tokio_timeout_is_a_timeout() {
    let never = std::future::pending::<()>();
    let elapsed = tokio::time::timeout(Duration::from_secs(1), never).await.unwrap_err();
    assert_eq!(elapsed.classify().kind(), Kind::Timeout);
    assert_eq!(anyhow!(elapsed).fault().kind(), Kind::Timeout);
}

#[test]
fn a_chain_that_never_ends_is_cut_off() {
    #[derive(Debug)]
    struct Circle;
    impl fmt::Display for Circle {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            loop {
                f.write_str("and round we go ")?;
            }
        }
    }
    impl Error for Circle {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(self)
        }
    }
    assert_eq!((Box::new(Circle) as Box<dyn Error>).fault().kind(), Kind::Unknown);
}
