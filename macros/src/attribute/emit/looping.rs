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

/// Options that need the turn of a loop in its separate steps.
const STEPWISE: &[&str] = &[
    "before",
    "models",
    "hedge",
    "cancel",
    "reduce_context",
    "fallback",
    "on_stop",
    "unstoppable",
];

impl Wrapper<'_> {
    /// The statements of the whole call.
    pub fn call(&self) -> TokenStream {
        let (keep, new_call) = (self.keep_arguments(), self.new_call());
        let guard = self.args.has("loop_guard");
        let guard = guard.then(|| code!(let mut ticket = call.guard(identity);));
        let start = code!(#new_call #guard);
        let call = if self.is_short() { self.in_turns(start) } else { self.in_steps(start) };
        code!(#keep #call)
    }

    /// Whether the loop can have its short form, which costs rustc much less.
    pub fn is_short(&self) -> bool {
        self.args.repeats()
            && !self.args.has_any(STEPWISE)
            && !self.compares_results()
            && !self.borrows_a_cloned_argument()
    }

    fn in_turns(&self, start: TokenStream) -> TokenStream {
        let ticket = if self.args.has("loop_guard") { code!(&mut ticket) } else { code!(()) };
        let turn = if self.function.is_async() {
            let (timer, block) = (self.timer(), self.async_attempt());
            code!(call.turn(#timer, #ticket, #block).await)
        } else {
            self.sync_attempt(|closure| code!(call.turn_blocking(#ticket, #closure)))
        };
        let span = self.function.error_span();
        let settle = if self.args.has_any(&["classify", "policy"]) {
            let (classify, rows) = (self.classifier(), self.rows());
            let settle = self.support(span, quote!(settle_by));
            code!(at span => #settle(&mut call, outcome, #classify, #rows))
        } else {
            let settle = self.support(span, quote!(settle));
            code!(at span => #settle(&mut call, outcome))
        };
        let result = match self.function.names_result() {
            true => code!(result),
            false => self.result(code!(result)),
        };
        code! {
            #start
            call.admit_healthy();
            loop {
                let outcome = #turn;
                if let ::core::option::Option::Some(result) = #settle {
                    return #result;
                }
            }
        }
    }

    fn in_steps(&self, start: TokenStream) -> TokenStream {
        let Wrapper { args, rt, .. } = self;
        let cancel = args.expr("cancel").map(|cancel| {
            let (span, cancel) = (cancel.span(), self.inside(cancel));
            code!(at span => let mut cancel = ::core::pin::pin!(::core::future::IntoFuture::into_future(#cancel));)
        });

        let (before, ready, ran) = (self.before(), self.pass(code!(ready)), self.mark_ran());
        let (model, attempt, reduce) = (self.take_model(), self.attempt(), self.reduce());
        let (classify, rows) = (self.classifier(), self.rows());
        let succeeded = self.result(code!(::core::result::Result::Ok(value)));
        let (returned, failed) = self
            .compares_results()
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
            let #pattern = { #start #cancel #admit #turns };
            #give_up
        }
    }

    fn compares_results(&self) -> bool {
        self.args.options.loop_guard.is_some_and(|rule| rule.same_result)
    }

    /// A statement that passes layers, by `call.enter()` or `call.ready()`, or ends the turn.
    pub fn pass(&self, layers: TokenStream) -> TokenStream {
        let (rt, future) = (&self.rt, self.cancellable(code!(call.#layers())));
        let passed = match self.function.is_async() {
            true => code!(#future.await),
            false => code!(#rt::block_on(#future)),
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
        if !self.function.is_async() {
            return self.sync_attempt(|closure| code!(call.attempt_blocking(#closure)));
        }
        let block = self.async_attempt();
        let attempt = self.cancellable(match self.args.options.hedge {
            Some(delay) => {
                let (delay, classify) = (delay.tokens(&self.krate), self.classifier());
                code!(call.hedged(#delay, || #block, #classify))
            }
            None => {
                let timer = self.timer();
                code!(call.attempt(#timer, #block))
            }
        });
        code!(#attempt.await)
    }

    /// An expression that hands the closure of one attempt to `run`.
    fn sync_attempt(&self, run: impl FnOnce(TokenStream) -> TokenStream) -> TokenStream {
        let (outside, inside) = self.attempt_arguments();
        let (rt, result, body) = (&self.rt, &self.function.result, self.body());
        let braces = self.function.body.braces;
        let closure = if self.args.has("after") || !self.function.names_result() {
            let body = self.checked(code!(#rt::call_once(|| -> #result #body)));
            code!(at braces => || { #inside #body })
        } else {
            code!(at braces => || -> #result { #inside #body })
        };
        let run = run(closure);
        code!(({ #outside #run }))
    }

    /// An expression for the future of one attempt.
    fn async_attempt(&self) -> TokenStream {
        let (outside, inside) = self.attempt_arguments();
        let (pinned, body, braces) = (self.pin_result(), self.body(), self.function.body.braces);
        if self.args.has("after") {
            let body = self.checked(code!(at braces => async { #pinned #body }.await));
            return code!(at braces => { #outside async { #inside #body } });
        }
        let block = code!(at braces => { #outside async { #pinned #inside #body } });
        if self.function.names_result() {
            return block;
        }
        // As `checked` does, but without a second block to make the future larger.
        let (rt, plain) = (&self.rt, self.undeclared(code!(given)));
        code!(#rt::Mapped::new(#block, |given| #plain))
    }

    fn body(&self) -> TokenStream {
        let (tokens, braces) = (&self.function.body.attempt, self.function.body.braces);
        code!(at braces => { #tokens })
    }

    /// An attempt's timer, which has not been started.
    fn timer(&self) -> TokenStream {
        let rt = &self.rt;
        match self.args.has_any(&["timeout", "deadline", "policy"]) {
            true => code!(#rt::Timed::<{ __RESILIENT_SPEC.is_timed() }>::timer()),
            false => code!(()),
        }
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
