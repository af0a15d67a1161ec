//! Generates the provider's reference pages, in the Terraform Registry's layout.

use std::collections::BTreeMap;

use crate::schema::{Attribute, Block, Count, Presence, Type};
use crate::{config, data, resources};

fn row(attribute: &Attribute) -> String {
    let of = match attribute.of {
        Type::Text | Type::Port => "string",
        Type::Number => "number",
        Type::Bool => "bool",
        Type::List => "list of strings",
        Type::Set => "set of strings",
        Type::Map => "map of strings",
        Type::Maps => "list of maps of strings",
        Type::Rows(_) => "list of objects",
    };
    let presence = match &attribute.presence {
        Presence::Required => "required".into(),
        Presence::Default(default) if *default != attribute.of.empty() => format!("default `{default}`"),
        Presence::Optional | Presence::Default(_) | Presence::Derived if attribute.name != "id" => {
            "optional".into()
        }
        _ => "read-only".into(),
    };
    let marks =
        [(attribute.is_sensitive, ", sensitive"), (attribute.replaces, ", a change replaces the object")];
    format!(
        "- `{}` ({of}, {presence}{}) {}\n",
        attribute.name,
        String::from_iter(marks.iter().filter(|(applies, _)| *applies).map(|(_, mark)| *mark)),
        attribute.doc
    )
}

/// Documents a block and those nested in it. Blocks with the same name and fields share a section, and a
/// different block of that name is titled with its parent's name too.
fn sections<'a>(block: &'a Block, seen: &mut Vec<(String, &'a Block)>) -> String {
    let mut text = String::from_iter(block.attributes.iter().map(row));
    let mut new = Vec::new();
    for nested in &block.blocks {
        let count = match nested.count {
            Count::One => "exactly one",
            Count::Optional => "at most one",
            Count::Many | Count::Spread => "any number",
        };
        let differs =
            |(title, other): &(String, &Block)| title == nested.name && other.attributes != nested.attributes;
        let title = if seen.iter().any(differs) {
            format!("{}-{}", block.name, nested.name)
        } else {
            nested.name.into()
        };
        text += &format!("- [`{}`](#{title}) (block, {count}) {}\n", nested.name, nested.doc);
        new.push((title, nested));
    }
    for (title, nested) in new {
        if seen.iter().all(|(other, _)| *other != title) {
            seen.push((title.clone(), nested));
            text += &format!("\n### {title}\n\n{}", sections(nested, seen));
        }
    }
    text
}

fn page(block: &Block, role: &str, example: Option<String>) -> String {
    let example =
        example.map(|hcl| format!("## Example Usage\n\n```terraform\n{hcl}\n```\n\n")).unwrap_or_default();
    let Block { name, doc, .. } = block;
    let fields = sections(block, &mut Vec::new());
    format!(
        "---\npage_title: \"{name} {role}\"\ndescription: |-\n  {doc}\n---\n\n# {name} \
         ({role})\n\n{doc}\n\n{example}## Schema\n\n{fields}"
    )
}

/// Returns every page by its path. Each example is the first block of its type in `hcl`.
pub fn all(hcl: &str) -> BTreeMap<String, String> {
    let example = |head: String| {
        let from = &hcl[hcl.find(&head)?..];
        Some(from[..from.find("\n}")? + 2].to_owned())
    };
    let path =
        |folder: &str, block: &Block| format!("{folder}/{}.md", block.name.trim_start_matches("pleach_"));
    let mut pages = BTreeMap::from([(
        "index.md".into(),
        page(&config::schema(), "Provider", example("provider \"pleach\"".into())),
    )]);
    for resource in resources::ALL.iter() {
        let schema = resource.schema();
        let fields = resource
            .identified_by()
            .iter()
            .map(|(name, is_required)| format!("`{name}`{}", if *is_required { "" } else { " (optional)" }));
        let import = format!(
            "\n## Import\n\nBy the ID `{}`, or by an `identity` of {}.\n",
            resource.id_form(),
            Vec::from_iter(fields).join(", ")
        );
        pages.insert(
            path("resources", schema),
            page(schema, "Resource", example(format!("resource \"{}\"", schema.name))) + &import,
        );
    }
    for schema in data::ALL.map(|source| source.schema()) {
        pages.insert(
            path("data-sources", &schema),
            page(&schema, "Data Source", example(format!("data \"{}\"", schema.name))),
        );
    }
    pages
}
