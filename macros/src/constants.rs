//! Checked values as const expressions, so that nothing is parsed at run time.

use std::time::Duration;

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, quote};
use resilient_tools_policies::{
    Action, BreakerRule, ConcurrencyRule, Facts, GuardRule, Kind, RateRule, Row, Settings, Step,
};

/// A value that can be written as a const expression.
pub trait Constant {
    /// The expression, where `krate` is the path to the runtime.
    fn tokens(&self, krate: &TokenStream) -> TokenStream;
}

impl Constant for bool {
    fn tokens(&self, _: &TokenStream) -> TokenStream {
        self.to_token_stream()
    }
}

impl Constant for u8 {
    fn tokens(&self, _: &TokenStream) -> TokenStream {
        Literal::u8_unsuffixed(*self).into_token_stream()
    }
}

impl Constant for u32 {
    fn tokens(&self, _: &TokenStream) -> TokenStream {
        Literal::u32_unsuffixed(*self).into_token_stream()
    }
}

impl Constant for Duration {
    fn tokens(&self, _: &TokenStream) -> TokenStream {
        let seconds = Literal::u64_unsuffixed(self.as_secs());
        let nanos = Literal::u32_unsuffixed(self.subsec_nanos());
        quote!(::core::time::Duration::new(#seconds, #nanos))
    }
}

impl<T: Constant> Constant for Option<T> {
    fn tokens(&self, krate: &TokenStream) -> TokenStream {
        match self.as_ref().map(|value| value.tokens(krate)) {
            Some(value) => quote!(::core::option::Option::Some(#value)),
            None => quote!(::core::option::Option::None),
        }
    }
}

/// The name of a variant with no fields.
fn variant(value: impl std::fmt::Debug) -> Ident {
    Ident::new(&format!("{value:?}"), Span::call_site())
}

impl Constant for Kind {
    fn tokens(&self, krate: &TokenStream) -> TokenStream {
        let kind = variant(self);
        quote!(#krate::Kind::#kind)
    }
}

impl Constant for Action {
    fn tokens(&self, krate: &TokenStream) -> TokenStream {
        let action = match self {
            Action::Backoff(backoff) => {
                let (base, cap) = (backoff.base().tokens(krate), backoff.cap().tokens(krate));
                let jitter = variant(backoff.jitter());
                quote!(Backoff(#krate::Backoff::new(#base, #cap, #krate::Jitter::#jitter)))
            }
            Action::Fixed(wait) => {
                let wait = wait.tokens(krate);
                quote!(Fixed(#wait))
            }
            plain => variant(plain).into_token_stream(),
        };
        quote!(#krate::Action::#action)
    }
}

impl Constant for Step {
    fn tokens(&self, krate: &TokenStream) -> TokenStream {
        let (action, times) = (self.action().tokens(krate), self.times().tokens(krate));
        quote!(#krate::Step::new(#action, #times))
    }
}

impl Constant for Row<'_> {
    fn tokens(&self, krate: &TokenStream) -> TokenStream {
        let id = Literal::u16_unsuffixed(self.id);
        let steps = self.steps.iter().map(|step| step.tokens(krate));
        quote!(#krate::__private::Row { id: #id, steps: const { &[#(#steps),*] } })
    }
}

impl Constant for Settings {
    fn tokens(&self, krate: &TokenStream) -> TokenStream {
        let Settings { attempts, timeout, deadline, max_retry_after, breaker } = *self;
        let fields = [
            attempts.map(|_| field("attempts", &attempts, krate)),
            timeout.map(|_| field("timeout", &timeout, krate)),
            deadline.map(|_| field("deadline", &deadline, krate)),
            max_retry_after.map(|_| field("max_retry_after", &max_retry_after, krate)),
            breaker.map(|_| field("breaker", &breaker, krate)),
        ];
        let given: Vec<_> = fields.iter().flatten().collect();
        let settings = quote!(#krate::__private::Settings);
        match given.len() {
            0 => quote!(#settings::NONE),
            count if count == fields.len() => quote!(#settings { #(#given),* }),
            _ => quote!(#settings { #(#given,)* ..#settings::NONE }),
        }
    }
}

fn field(name: &str, value: &impl Constant, krate: &TokenStream) -> TokenStream {
    let (name, value) = (Ident::new(name, Span::call_site()), value.tokens(krate));
    quote!(#name: #value)
}

macro_rules! constant_structs {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl Constant for $name {
            fn tokens(&self, krate: &TokenStream) -> TokenStream {
                let $name { $($field),* } = self;
                let fields = [$(field(stringify!($field), $field, krate)),*].into_iter();
                let fields = fields.flat_map(|field| quote!(#field,)).collect::<TokenStream>();
                quote!(#krate::__private::$name { #fields })
            }
        }
    )*};
}

constant_structs! {
    BreakerRule { calls, percent, cool_down }
    ConcurrencyRule { limit, queue }
    Facts { retries, reduces, switches, fallback, first_wait }
    GuardRule { repeats, same_result, within }
    RateRule { calls, per, burst }
}
