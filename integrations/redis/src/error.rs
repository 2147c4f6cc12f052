//! Why a process could not join a fleet.

use std::{fmt, io};

/// Why a process could not join a fleet. Its text never holds the URL.
///
/// A server that cannot be reached is no error: the process starts alone, and joins it later.
#[derive(Debug)]
#[non_exhaustive]
pub enum JoinError {
    /// The URL is not a Redis URL.
    Url,
    /// The URL asks for TLS, and this crate was built without its `tls` feature.
    NoTls,
    /// The server refused the URL's user name or password, or wants one.
    Denied,
    /// This process has joined a fleet before.
    AlreadyJoined,
    /// The thread that talks to the server could not be started.
    Thread(io::Error),
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            JoinError::Url => "expected a URL such as `redis://user:password@host:6379/0`",
            JoinError::NoTls => "a URL with TLS needs the `tls` feature of resilient-tools-redis",
            JoinError::Denied => "Redis did not accept the user name and password in the URL",
            JoinError::AlreadyJoined => "this process has already joined a fleet",
            JoinError::Thread(_) => "could not start the thread that talks to Redis",
        })
    }
}

impl std::error::Error for JoinError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            JoinError::Thread(error) => Some(error),
            _ => None,
        }
    }
}
