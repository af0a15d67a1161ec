//! Reading fields so that a fault stops nothing: it is noted, and a stand-in is used.

use ipnet::Ipv4Net;
use pleach_manifest::{Field, Problem};

const MOST_ITEMS: usize = 500;
const OBSOLETE: [&str; 10] = [
    "releaseChannel",
    "containerRuntime",
    "disableContainerLinuxAutomaticUpdates",
    "kubeDns",
    "hostOS",
    "addons",
    "kubeAwsPlugins",
    "spotFleet",
    "selfHosting",
    "memberIdentityProvider",
];

#[derive(Default)]
pub struct Reader {
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

/// A message about a field, to be finished.
pub fn at(field: &Field, message: impl AsRef<str>) -> Problem {
    let path = Some(field.path()).filter(|it| !it.is_empty()).map(|it| it + ": ").unwrap_or_default();
    Problem { origin: field.origin(), message: path + message.as_ref() }
}

pub fn is_made_of(text: &str, others: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

/// Such as `vpc-0a1b2c3d`.
pub fn is_aws_id(text: &str, prefix: &str) -> bool {
    let digits = text.strip_prefix(prefix).and_then(|it| it.strip_prefix('-')).unwrap_or_default();
    (8..=17).contains(&digits.len()) && digits.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
}

impl Reader {
    pub fn fail(&mut self, field: &Field, message: impl AsRef<str>) {
        self.problems.push(at(field, message));
    }

    pub fn require(&mut self, holds: bool, field: &Field, message: impl AsRef<str>) -> bool {
        if !holds {
            self.fail(field, message);
        }
        holds
    }

    /// The keys of a map that takes any.
    pub fn keys<'a>(&mut self, field: &Field<'a>) -> Vec<&'a str> {
        field
            .keys()
            .inspect_err(|_| self.fail(field, "it must be a map; write it as key: value"))
            .unwrap_or_default()
    }

    /// Refuses the keys that are neither `known` nor obsolete.
    pub fn only(&mut self, field: &Field, known: &[&str]) {
        for key in self.keys(field).into_iter().filter(|it| !known.contains(it)) {
            let part = field.get(key);
            if OBSOLETE.contains(&key) || key.strip_suffix("Image").is_some_and(|it| !it.is_empty()) {
                self.warnings.push(at(&part, "it is obsolete, and is ignored; remove it"));
                continue;
            }
            let is_near =
                |it: &&&str| strsim::damerau_levenshtein(&it.to_lowercase(), &key.to_lowercase()) <= 2;
            let near = known.iter().filter(|it| key.len() < 64 && it.len() > 4).find(is_near);
            let message = match near {
                Some(near) => format!("there is no such key; write {near}"),
                None => "it is not supported, and ignoring it would build another cluster; remove it".into(),
            };
            match part.keys() {
                Ok(inner) if inner.is_empty() => {
                    self.warnings.push(at(&part, "it is not supported, and sets nothing; remove it"))
                }
                Ok(inner) if near.is_none() => {
                    inner.iter().take(MOST_ITEMS).for_each(|it| self.fail(&part.get(it), &message))
                }
                _ => self.fail(&part, message),
            }
        }
    }

    pub fn items<'a>(&mut self, field: &'a Field<'a>) -> Vec<Field<'a>> {
        let items =
            field.items().inspect_err(|_| self.fail(field, "it must be a list; begin each item with \"- \""));
        let fits =
            |it: &Vec<_>| self.require(it.len() <= MOST_ITEMS, field, format!("give at most {MOST_ITEMS}"));
        items.ok().filter(fits).unwrap_or_default()
    }

    /// `None` if it is absent or at fault. `remedy` is for text that is not `valid`.
    pub fn text(&mut self, field: &Field, valid: impl Fn(&str) -> bool, remedy: &str) -> Option<String> {
        let text = field.value.as_str();
        let is_scalar = field.value.is_boolean() || field.value.is_number();
        let remedy = match text {
            _ if !field.is_set() => return None,
            // CloudFormation would put a secret or a parameter in its place, and has no way to escape it.
            Some(text) if text.contains("{{resolve:") => {
                "CloudFormation would act on \"{{resolve:\"; remove that"
            }
            Some(text) if valid(text) => return Some(text.into()),
            None if is_scalar && valid(&field.value.to_string()) => "YAML does not read it as text; quote it",
            _ => remedy,
        };
        self.fail(field, remedy);
        None
    }

    pub fn required(&mut self, field: &Field, valid: impl Fn(&str) -> bool, remedy: &str) -> String {
        self.require(field.is_set(), field, format!("it is required; {remedy}"));
        self.text(field, valid, remedy).unwrap_or_default()
    }

    /// Of something that gets a logical ID.
    pub fn name(&mut self, field: &Field) -> Option<String> {
        let valid = |it: &str| it.len() <= 63 && is_made_of(it, "-") && !it.starts_with('-');
        self.text(field, valid, "use at most 63 letters, digits and inner '-', as a logical ID comes from it")
    }

    pub fn required_name(&mut self, field: &Field) -> Option<String> {
        self.require(field.is_set(), field, "it is required; give a name");
        self.name(field)
    }

    /// The first choice is the default.
    pub fn choice(&mut self, field: &Field, choices: &[&str]) -> String {
        let remedy = format!("write one of {}", choices.join(", "));
        self.text(field, |it| choices.contains(&it), &remedy).unwrap_or(choices[0].into())
    }

    pub fn flag(&mut self, field: &Field) -> Option<bool> {
        self.require(
            !field.is_set() || field.value.is_boolean(),
            field,
            "write true or false, without quotes",
        );
        field.value.as_bool()
    }

    pub fn number(&mut self, field: &Field, least: u32, most: u32) -> Option<u32> {
        let number = field.whole_number(least, most).ok();
        let remedy = format!("give a whole number from {least} to {most}, without quotes");
        self.require(!field.is_set() || number.is_some(), field, remedy);
        number
    }

    /// A range whose prefix is from `widest` to `narrowest`. Only an absent one gives the default.
    pub fn range(
        &mut self,
        field: &Field,
        default: Option<&str>,
        [widest, narrowest]: [u8; 2],
    ) -> Option<Ipv4Net> {
        if !field.is_set() && default.is_some() {
            return default?.parse().ok();
        }
        let parse = |it: &str| it.parse::<Ipv4Net>().ok().filter(|range| range.to_string() == it);
        let range = parse(&self.required(
            field,
            |it| parse(it).is_some(),
            "write an IPv4 range such as 10.0.0.0/24",
        ))?;
        let is_good = self.require(
            range == range.trunc(),
            field,
            format!("{range} is not the start of its range; write {}", range.trunc()),
        ) && self.require(
            (widest..=narrowest).contains(&range.prefix_len()),
            field,
            format!("give a range from /{widest} to /{narrowest}"),
        );
        is_good.then_some(range)
    }

    /// The ranges that may connect.
    pub fn sources(&mut self, field: &Field) -> Vec<Ipv4Net> {
        let mut ranges =
            Vec::from_iter(self.items(field).iter().filter_map(|it| self.range(it, None, [0, 32])));
        ranges.sort();
        ranges.dedup();
        ranges
    }
}
