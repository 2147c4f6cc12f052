//! From an error to a [`Fault`].

mod fault;

pub use fault::Fault;

/// An error that knows what kind of fault it is.
pub trait Classify {
    /// The kind of this error, with the server's hint if there is one.
    fn classify(&self) -> Fault;
}

/// An error that can be classified: a [`Classify`] type, or a dynamic error.
pub trait Classifiable<How> {
    /// The error's fault.
    fn fault(&self) -> Fault;
}

/// Marks the [`Classifiable`] errors that implement [`Classify`].
pub enum Typed {}

impl<E: Classify + ?Sized> Classifiable<Typed> for E {
    fn fault(&self) -> Fault {
        self.classify()
    }
}
