//! The inline loop.
//!
//! The body stays in an async block or a once-called closure, in the function itself, so that
//! `Self`, `&mut self` and `Send` work as they did. Errors are only ever moved, never borrowed or
//! matched in place across an `await`, because either would keep them in the future.

use proc_macro2::TokenStream;
use quote::quote;
use syn::spanned::Spanned;

use super::{Wrapper, code};
use crate::constants::Constant;

impl Wrapper<'_> {
    /// The statements of the whole call.
    pub fn call(&self) -> TokenStream {
        let Wrapper { args, krate, rt, .. } = self;
        let (keep, new_call) = (self.keep_arguments(), self.new_call());
        let guard = args.options.loop_guard.map(|rule| {
            let rule = rule.tokens(krate);
            code!(let mut ticket = call.guard(&#rule, identity);)
        });
        let cancel = args.expr("cancel").map(|cancel| {
            let (span, cancel) = (cancel.span(), self.inside(cancel));
            code!(at span => let mut cancel = ::core::pin::pin!(::core::future::IntoFuture::into_future(#cancel));)
        });

        let (before, ready, ran) = (self.before(), self.pass(code!(ready)), self.mark_ran());
        let (model, attempt, reduce) = (self.take_model(), self.attempt(), self.reduce());
        let (classify, rows) = (self.classifier(), self.rows());
        let succeeded = self.result(code!(::core::result::Result::Ok(value)));
        let compares = args.options.loop_guard.is_some_and(|rule| rule.same_result);
        let (returned, failed) = compares
            .then(|| {
                let span = self.function.result_span();
                (
                    code!(at span => ticket.returned(&__RESILIENT_SPEC, &value);),
                    code!(ticket.failed(call.failed_with());),
                )
            })
            .unzip();
        let stops = self.stops();
        // `before` and `cancel` come before the breaker, so with them nothing is admitted ahead of
        // the loop.
        let admit = (before.is_none() && cancel.is_none()).then(|| code!(call.admit_healthy();));
        let turn = code! {
            let failure: #rt::Failure<_, #stops> = 'turn: {
                #before
                if !call.is_admitted() { #ready }
                #ran
                #model
                match #attempt {
                    ::core::result::Result::Ok(value) => {
                        #returned
                        call.succeeded();
                        return #succeeded;
                    }
                    ::core::result::Result::Err(failure) => failure,
                }
            };
            let failure = call.failed(failure, #classify, #rows);
            #failed
            #reduce
        };

        let (pattern, ending) = match args.has("fallback") {
            true => (code!((failure, fallback)), code!((failure, call.fallback()))),
            false => (code!(failure), code!(failure)),
        };
        let turns = match args.repeats() {
            true => code!(loop { #turn if !call.again() { break #ending; } }),
            false => code!(#turn #ending),
        };
        let give_up = self.give_up();
        code! {
            #keep
            let #pattern = { #new_call #guard #cancel #admit #turns };
            #give_up
        }
    }

    /// A statement that passes layers, by `call.enter()` or `call.ready()`, or ends the turn.
    pub fn pass(&self, layers: TokenStream) -> TokenStream {
        let (rt, future) = (&self.rt, self.cancellable(code!(call.#layers())));
        let passed = if self.function.is_async() {
            code!(#future.await)
        } else if layers.to_string() == "ready" && !self.args.has("cancel") {
            code!(call.ready_blocking())
        } else {
            code!(#rt::block_on(#future))
        };
        // No `::path` may follow a label: an attribute below this one that is built on syn 2 would
        // take `'turn :` for the start of a labelled block.
        code! {
            if let ::core::result::Result::Err(stop) = #passed {
                let stopped = #rt::Failure::Stopped(stop);
                break 'turn stopped;
            }
        }
    }

    /// A statement that tells the loop guard that the call got through.
    pub fn mark_ran(&self) -> Option<TokenStream> {
        self.args.has("loop_guard").then(|| code!(ticket.ran();))
    }

    /// A `Result` as the function's return type.
    pub fn result(&self, result: TokenStream) -> TokenStream {
        let (rt, declared) = (&self.rt, &self.function.result);
        code!(<#declared as #rt::Declared<_, _>>::from_result(#result))
    }

    /// A value of the function's return type as a `Result`.
    pub fn undeclared(&self, value: TokenStream) -> TokenStream {
        let (rt, declared) = (&self.rt, &self.function.result);
        code!(<#declared as #rt::Declared<_, _>>::into_result(#value))
    }

    /// An expression that runs one attempt.
    fn attempt(&self) -> TokenStream {
        let (outside, inside) = self.attempt_arguments();
        let (result, body) = (&self.function.result, &self.function.body);
        let (tokens, braces) = (&body.attempt, body.braces);
        let body = code!(at braces => { #tokens });
        let wrapped = self.args.has("after") || !self.function.names_result();

        if !self.function.is_async() {
            let rt = &self.rt;
            let closure = match wrapped {
                true => {
                    let body = self.checked(code!(#rt::call_once(|| -> #result #body)));
                    code!(at braces => || { #inside #body })
                }
                false => code!(at braces => || -> #result { #inside #body }),
            };
            return code!(({ #outside call.attempt_blocking(#closure) }));
        }
        let pinned = self.pin_result();
        let block = if self.args.has("after") {
            let body = self.checked(code!(at braces => async { #pinned #body }.await));
            code!(at braces => { #outside async { #inside #body } })
        } else {
            code!(at braces => { #outside async { #pinned #inside #body } })
        };
        // As `checked` does, but without a second block to make the future larger.
        let block = if wrapped && !self.args.has("after") {
            let (rt, plain) = (&self.rt, self.undeclared(code!(given)));
            code!(#rt::Mapped::new(#block, |given| #plain))
        } else {
            block
        };
        let attempt = self.cancellable(match self.args.options.hedge {
            Some(delay) => {
                let delay = delay.tokens(&self.krate);
                let classify = self.classifier();
                code!(call.hedged(#delay, || #block, #classify))
            }
            None => code!(call.attempt(#block)),
        });
        code!(#attempt.await)
    }

    /// What the body gave, as a plain `Result` that has been through `after`. If the return type
    /// turns out to be no `Result`, rustc then says so once, in place of at every use.
    fn checked(&self, given: TokenStream) -> TokenStream {
        self.after(self.undeclared(given))
    }

    fn cancellable(&self, future: TokenStream) -> TokenStream {
        let rt = &self.rt;
        match self.args.has("cancel") {
            true => code!(#rt::Cancellable::new(&__RESILIENT_SPEC, cancel.as_mut(), #future)),
            false => future,
        }
    }

    /// The type of the wrapper's own errors.
    fn stops(&self) -> TokenStream {
        let krate = &self.krate;
        match self.args.has("unstoppable") {
            true => quote!(::core::convert::Infallible),
            false => quote!(#krate::Stop),
        }
    }

    /// A function from an error to its fault.
    fn classifier(&self) -> TokenStream {
        let rt = &self.rt;
        match self.args.expr("classify") {
            Some(syn::Expr::Path(any)) if any.path.is_ident("any") => {
                code!(|error| #rt::classify_any!(error))
            }
            Some(function) => {
                let convert = self.support(function.span(), quote!(IntoFault::into_fault));
                code!(at function.span() => |error| #convert(#function(error)))
            }
            None => {
                // As a bare path it would be blamed twice: for itself, and as an argument.
                let span = self.function.error_span();
                let fault = self.support(span, quote!(Classifiable::fault));
                code!(at span => |error| #fault(error))
            }
        }
    }
}
