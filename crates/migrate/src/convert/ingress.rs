//! Converts Ingresses to `v1`.

use pleach_core::names::is_dns_subdomain;
use pleach_core::net::ports::is_port_name;
use pleach_manifest::revise::Cursor;
use serde_json::{Value, json};

use super::{Outcome, field_name};

fn backend(object: &mut Cursor, at: &str) -> Outcome {
    let mut backend = object.at(at);
    let field = match backend.get("/servicePort") {
        Value::String(name) if is_port_name(name) => "name",
        Value::Number(_) | Value::Null => "number",
        _ => {
            return Err(format!(
                "{}.servicePort is neither a number nor a port's name; write a number without quotes",
                field_name(at)
            ));
        }
    };
    backend.move_field("/serviceName", "/service/name");
    backend.move_field("/servicePort", &format!("/service/port/{field}"));
    Ok(())
}

pub fn convert(object: &mut Cursor) -> Outcome {
    let is_refused = |at: &String| {
        object.get(at)["secretName"].as_str().is_some_and(|name| !name.is_empty() && !is_dns_subdomain(name))
    };
    if let Some(at) = object.each("/spec/tls").into_iter().find(is_refused) {
        return Err(format!(
            "{}.secretName is no Secret's name, which v1 refuses; name one in the same namespace",
            field_name(&at)
        ));
    }
    object.move_field("/spec/backend", "/spec/defaultBackend");
    backend(object, "/spec/defaultBackend")?;
    for path in Vec::from_iter(
        object.each("/spec/rules").iter().flat_map(|rule| object.each(&format!("{rule}/http/paths"))),
    ) {
        // Set this even in a patch, because a patch replaces the whole list of rules.
        if !object.has(&format!("{path}/pathType")) {
            object.set_before(&format!("{path}/pathType"), json!("ImplementationSpecific"), "backend");
        }
        backend(object, &format!("{path}/backend"))?;
    }
    Ok(())
}
