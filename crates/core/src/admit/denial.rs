//! Denials, worded like Kubernetes' own.

use std::fmt::Display;

use super::{AdmissionContext, AdmissionResult, Denial, Stop};
use crate::kind::qualified;
use crate::model::{Pair, text};
use crate::settings::Field;

impl AdmissionContext<'_> {
    fn resource(&self) -> String {
        let resource = &self.request.resource;
        format!("{} {:?}", qualified(&resource.resource, &resource.group), self.request.name())
    }

    fn deny<T>(code: u16, reason: &'static str, message: String) -> AdmissionResult<T> {
        Err(Stop::Deny(Denial { code, reason, message }))
    }

    pub fn bad_request<T>(&self, why: impl Display) -> AdmissionResult<T> {
        Err(Stop::Deny(Denial::bad_request(why)))
    }

    pub fn unauthorized<T>(&self, why: impl Display) -> AdmissionResult<T> {
        Self::deny(
            401,
            "Unauthorized",
            format!("User {} is not authorized to {why}", self.request.user_info.username),
        )
    }

    pub fn forbidden<T>(&self, why: impl Display) -> AdmissionResult<T> {
        Self::deny(403, "Forbidden", format!("{} is forbidden: {why}", self.resource()))
    }

    pub fn conflict<T>(&self, why: impl Display) -> AdmissionResult<T> {
        Self::deny(409, "Conflict", format!("Operation cannot be fulfilled on {}: {why}", self.resource()))
    }

    /// Denies the request as invalid if there are any `errors`. Each error starts with the path of its field.
    pub fn invalid_if_any(&self, errors: Vec<String>) -> AdmissionResult {
        let listed = match &errors[..] {
            [] => return Ok(()),
            [only] => only.clone(),
            several => format!("[{}]", crate::names::abridge(several, 10)),
        };
        let kind = qualified(text(&self.request.subject()["kind"]), &self.request.resource.group);
        Self::deny(422, "Invalid", format!("{kind} {:?} is invalid: {listed}", self.request.name()))
    }

    /// Returns the field errors in a spec's managed labels and annotations.
    pub fn managed_metadata_errors(&self, labels: &[Pair], annotations: &[Pair]) -> Vec<String> {
        let mut errors = Vec::new();
        for field in Field::BOTH {
            for (position, pair) in field.pick(labels, annotations).iter().enumerate() {
                if let Some(fault) = self.settings().fault_in(field, pair) {
                    errors.push(format!("spec.{}[{position}]: Invalid value: {fault}", field.key()));
                }
            }
        }
        errors
    }
}
