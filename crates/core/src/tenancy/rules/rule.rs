//! The [`Rule`] trait, and its type-erased form, which lets rules of different types share one list.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::json::schema_of;
use crate::request::{Operation, Request};
use crate::tenancy::errors::FieldErrors;

/// The requests on one resource that rules look at. Rules on one resource must share its target, and so its
/// webhooks, because each webhook slows every write.
#[derive(Debug, PartialEq, Eq)]
pub struct Target {
    pub group: &'static str,
    pub resource: &'static str,
    /// Each resource or subresource to look at, with the operations on it.
    pub requests: &'static [(&'static str, &'static [Operation])],
    /// The manager puts this label on each namespace where a rule on the resource applies, and the webhooks
    /// select by it. The value is `required` if a request could be refused, and `defaults` otherwise.
    pub label: &'static str,
}

/// What a rule may ask of the API server. The rule is run again once the answers have been fetched.
pub trait Server {
    /// Returns whether a service account in the request's namespace asks for its token to be mounted.
    fn account_mounts_token(&self, account: &str) -> bool;
    /// Returns the audiences of the tokens that the API server accepts.
    fn audiences(&self) -> &[String];
}

/// A guardrail on requests, implemented by the type of its settings.
///
/// That type gives the CRD's schema and the provider's block, with its doc comments as their descriptions.
/// Its default must set nothing, and it must refuse unknown fields.
pub trait Rule: Serialize + DeserializeOwned + JsonSchema + Default + PartialEq + 'static {
    /// The rule's key in a policy's spec, and in the annotation `pleach.dev/in-force`.
    const FIELD: &str;
    /// What `why` says of a policy that sets the rule.
    const SUMMARY: &str;
    const TARGETS: &[Target];
    /// Whether the rule implements [`Rule::mutate`], and so needs a mutating webhook.
    const MUTATES: bool = false;

    /// Reports the settings that a policy may not have. Each path begins with [`Rule::FIELD`].
    fn validate(&self, errors: &mut FieldErrors);

    /// Adds the settings of a lower policy. Whatever was refused before must still be refused.
    fn tighten(&mut self, lower: &Self);

    /// Returns a sentence for each way in which the request breaks the rule, with the field and the remedy.
    fn check(&self, request: &Request, server: &dyn Server) -> Vec<String>;

    /// Returns whether [`Rule::check`] can find anything under these settings.
    fn restricts(&self) -> bool {
        true
    }

    /// Edits `object`, which is the request's object with the edits of earlier rules.
    fn mutate(&self, _object: &mut Value, _request: &Request, _server: &dyn Server) {}

    /// Returns what `plan` says of a namespace whose settings become these.
    fn describe(&self) -> String {
        if *self == Self::default() {
            format!("{} no longer apply", Self::SUMMARY)
        } else {
            format!("{} become {}", Self::SUMMARY, json!(self))
        }
    }

    /// Returns examples of valid settings, and of objects to create. Settings that restrict must each refuse
    /// at least one of the objects. One test tries every rule on all the combinations.
    fn examples() -> (Vec<Value>, Vec<Value>);
}

/// A [`Rule`] whose settings are JSON, and null if there are none.
pub trait AnyRule: Sync {
    fn field(&self) -> &'static str;
    fn summary(&self) -> &'static str;
    fn targets(&self) -> &'static [Target];
    fn mutates(&self) -> bool;
    fn schema(&self) -> Value;
    fn examples(&self) -> (Vec<Value>, Vec<Value>);
    /// Returns the settings in their canonical stored form, or nothing if they do not parse.
    fn parse(&self, given: &Value, errors: &mut FieldErrors) -> Option<Value>;
    fn validate(&self, settings: &Value, errors: &mut FieldErrors);
    fn tighten(&self, upper: &Value, lower: &Value) -> Value;
    fn check(&self, settings: &Value, request: &Request, server: &dyn Server) -> Vec<String>;
    fn restricts(&self, settings: &Value) -> bool;
    fn mutate(&self, settings: &Value, object: &mut Value, request: &Request, server: &dyn Server);
    fn describe(&self, settings: &Value) -> String;
}

pub(super) struct Untyped<R>(PhantomData<fn() -> R>);

pub(super) const fn rule<R: Rule>() -> Untyped<R> {
    Untyped(PhantomData)
}

fn typed<R: Rule>(settings: &Value) -> R {
    if settings.is_null() {
        return R::default();
    }
    R::deserialize(settings).expect("a rule reads the settings that it has written")
}

fn stored<R: Rule>(settings: &R) -> Value {
    if *settings == R::default() { Value::Null } else { json!(settings) }
}

impl<R: Rule> AnyRule for Untyped<R> {
    fn field(&self) -> &'static str {
        R::FIELD
    }

    fn summary(&self) -> &'static str {
        R::SUMMARY
    }

    fn targets(&self) -> &'static [Target] {
        R::TARGETS
    }

    fn mutates(&self) -> bool {
        R::MUTATES
    }

    fn schema(&self) -> Value {
        schema_of::<R>()
    }

    fn examples(&self) -> (Vec<Value>, Vec<Value>) {
        R::examples()
    }

    fn parse(&self, given: &Value, errors: &mut FieldErrors) -> Option<Value> {
        errors.parse::<R>(R::FIELD, given).as_ref().map(stored)
    }

    fn validate(&self, settings: &Value, errors: &mut FieldErrors) {
        typed::<R>(settings).validate(errors);
    }

    fn tighten(&self, upper: &Value, lower: &Value) -> Value {
        let mut tightened = typed::<R>(upper);
        tightened.tighten(&typed(lower));
        stored(&tightened)
    }

    fn check(&self, settings: &Value, request: &Request, server: &dyn Server) -> Vec<String> {
        typed::<R>(settings).check(request, server)
    }

    fn restricts(&self, settings: &Value) -> bool {
        typed::<R>(settings).restricts()
    }

    fn mutate(&self, settings: &Value, object: &mut Value, request: &Request, server: &dyn Server) {
        typed::<R>(settings).mutate(object, request, server);
    }

    fn describe(&self, settings: &Value) -> String {
        typed::<R>(settings).describe()
    }
}
