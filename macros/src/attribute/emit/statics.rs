//! The tool's spec and state. They are statics in its body, so all instances and all generic
//! instantiations share them.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;
use resilient_tools_policies::compact::Sugar;
use resilient_tools_policies::{GuardRule, Options};
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::{Wrapper, code};
use crate::attribute::args::Policy;
use crate::attribute::check;
use crate::constants::{Constant, nanos};
use crate::shared::{self, Shared};
use crate::table::row_match;

/// Options that the runtime has to know of, and the trait in `Spec` for each.
const TRAITS: &[(&str, &str)] = &[
    ("write", "WRITE"),
    ("idempotent", "IDEMPOTENT"),
    ("retry_nested", "RETRY_NESTED"),
    ("unstoppable", "UNSTOPPABLE"),
    ("fallback", "FALLBACK"),
    ("reduce_context", "REDUCES"),
];

impl Wrapper<'_> {
    pub fn statics(&self) -> TokenStream {
        let Wrapper { args, function, krate, rt } = self;
        let options = &args.options;
        let name =
            args.name.clone().unwrap_or_else(|| function.signature.ident.unraw().to_string());

        let traits = TRAITS.iter().filter(|(option, _)| args.has(option)).map(|(_, name)| *name);
        let traits = traits.chain((!function.is_async()).then_some("SYNC"));
        let mut traits: Vec<_> = traits
            .map(|name| Ident::new(name, Span::call_site()))
            .map(|name| quote!(#rt::Spec::#name))
            .collect();

        let (settings, mut items) = (self.settings(), TokenStream::new());
        let retries = match &args.policy {
            Some(Policy::File(table, tracker)) => {
                items.extend(tracker.clone());
                Some(table.facts().retries.tokens(krate))
            }
            Some(Policy::Named(path)) => {
                let policy = self.as_policy(path);
                items.extend(check::assertions(args, function, &policy, &settings));
                Some(quote!(#policy::FACTS.retries))
            }
            None => None,
        };
        traits.extend(retries.map(|retries| quote!(if #retries { #rt::Spec::RETRIES } else { 0 })));
        let max_calls = options.max_calls.iter();
        let guard = options.loop_guard.map(|GuardRule { repeats, same_result, within }| {
            let within = nanos(within);
            quote!(.guard(#repeats, #same_result, #within))
        });
        let table = args.policy.is_none().then(|| sugar(options, krate));
        items.extend(quote! {
            static __RESILIENT_SPEC: #rt::Spec =
                #rt::Spec::new(#name, #settings) #(.with(#traits))* #(.max_calls(#max_calls))* #guard #table;
        });

        if self.has_own_breaker() || args.has("models") {
            let breaker = shared::BREAKER.construct(quote!(__RESILIENT_SPEC.breaker()), krate);
            items.extend(quote!(static __RESILIENT_BREAKER: #krate::Breaker = #breaker;));
        }
        for limit in shared::LIMITS {
            if let Some(rule) = (limit.rule)(options, krate) {
                let (name, ty, state) =
                    (static_name(limit), limit.path(krate), limit.construct(rule, krate));
                items.extend(quote!(static #name: #ty = #state;));
            }
        }
        items
    }

    /// Statements that make the `call`, and give it its state.
    pub fn new_call(&self) -> TokenStream {
        let Wrapper { args, rt, .. } = self;
        let (mut tokens, breaker) = self.borrow_state(&shared::BREAKER);
        let breaker = match breaker {
            Some(shared) => shared,
            None if self.has_own_breaker() => code!(__RESILIENT_SPEC.own(&__RESILIENT_BREAKER)),
            None => code!(::core::option::Option::None),
        };

        let mut setup = TokenStream::new();
        if args.has("key") {
            setup.extend(code!(call.key(key);));
        }
        if shared::LIMITS.iter().any(|limit| args.has(limit.option)) {
            let limits = shared::LIMITS.map(|limit| {
                let (borrow, shared) = self.borrow_state(limit);
                tokens.extend(borrow);
                let own = static_name(limit);
                shared.unwrap_or_else(|| match args.has(limit.option) {
                    true => code!(::core::option::Option::Some(&#own)),
                    false => code!(::core::option::Option::None),
                })
            });
            setup.extend(code!(call.limit(#(#limits),*);));
        }
        if let [(_, chain)] = args.pairs("models") {
            let (span, chain) = (chain.span(), self.inside(chain));
            tokens.extend(code!(let chain = &(#chain);));
            setup.extend(code!(at span => let models = call.models(chain, &__RESILIENT_BREAKER);));
        }
        code! {
            #tokens
            let mut call = #rt::Call::new(&__RESILIENT_SPEC, #breaker);
            #setup
        }
    }

    /// A function from an error, if there is one, and its kind to their row.
    pub fn rows(&self) -> TokenStream {
        let rows = match &self.args.policy {
            Some(Policy::Named(path)) => {
                let row_of = self.support(path.span(), quote!(row_of));
                return code!(at path.span() => |__error, __kind| #row_of::<#path, _>(__error, __kind));
            }
            Some(Policy::File(table, _)) => row_match(table, &self.krate),
            None => return code!(__RESILIENT_SPEC.rows()),
        };
        quote!(|_, __kind| #rows)
    }

    /// The attribute's settings, with the policy's filling in.
    fn settings(&self) -> TokenStream {
        let own = self.args.options.settings;
        match &self.args.policy {
            Some(Policy::File(table, _)) => own.or(table.settings()).tokens(&self.krate),
            Some(Policy::Named(path)) => {
                let (own, policy, rt) = (own.tokens(&self.krate), self.as_policy(path), &self.rt);
                quote!(#rt::Settings::or(#own, #policy::SETTINGS))
            }
            None => self.args.options.table().settings().tokens(&self.krate),
        }
    }

    fn as_policy(&self, path: &syn::Path) -> TokenStream {
        let krate = &self.krate;
        quote!(<#path as #krate::Policy>)
    }

    /// Whether the tool has, or through its policy may have, a breaker of its own.
    fn has_own_breaker(&self) -> bool {
        self.args.expr("breaker").is_none() && self.args.has_any(&["breaker", "policy"])
    }

    /// If the option is an expression: a statement that borrows its value, and that as an `Option`.
    fn borrow_state(&self, state: &Shared) -> (TokenStream, Option<TokenStream>) {
        let Some(expr) = self.args.expr(state.option) else { return (TokenStream::new(), None) };
        let (span, value) = (expr.span(), self.inside(expr));
        let (name, ty) = (Ident::new(state.option, Span::mixed_site()), state.path(&self.krate));
        let borrow = code!(at span => let #name: &#ty = &(#value););
        (borrow, Some(code!(::core::option::Option::Some(#name))))
    }
}

/// Gives a spec the table that `retry` and `fallback` stand for. Nearly every tool has one, and as
/// data it compiles much faster than a `match` in each of them.
fn sugar(options: &Options, krate: &TokenStream) -> TokenStream {
    let (retry, places) = Sugar::parts(options);
    let (action, times) = (retry.action().tokens(krate), retry.times());
    let places = Literal::byte_string(&places);
    quote!(.table(#action, #times, #places))
}

fn static_name(state: &Shared) -> Ident {
    Ident::new(&format!("__RESILIENT_{}", state.option.to_uppercase()), Span::call_site())
}
