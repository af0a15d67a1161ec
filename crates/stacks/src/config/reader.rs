//! Reads fields without stopping at the first error: each problem is recorded, and a default is used.

use ipnet::Ipv4Net;
use pleach_manifest::{Field, Problem};

const MAX_ITEMS: usize = 500;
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

/// Returns a problem located at `field`, with the field's path before `message`. An empty message gives a
/// location, to which a caller appends its own text later.
pub fn problem_at(field: &Field, message: impl AsRef<str>) -> Problem {
    let path = Some(field.path()).filter(|path| !path.is_empty()).map(|path| path + ": ").unwrap_or_default();
    Problem { origin: field.origin(), message: path + message.as_ref() }
}

pub fn is_made_of(text: &str, others: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

/// Whether `text` is an AWS ID with this prefix, such as `vpc-0a1b2c3d`.
pub fn is_aws_id(text: &str, prefix: &str) -> bool {
    let digits = text.strip_prefix(prefix).and_then(|rest| rest.strip_prefix('-')).unwrap_or_default();
    (8..=17).contains(&digits.len()) && digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

impl Reader {
    pub fn fail(&mut self, field: &Field, message: impl AsRef<str>) {
        self.problems.push(problem_at(field, message));
    }

    pub fn require(&mut self, holds: bool, field: &Field, message: impl AsRef<str>) -> bool {
        if !holds {
            self.fail(field, message);
        }
        holds
    }

    /// Returns the keys of a map in which any key is allowed.
    pub fn keys<'a>(&mut self, field: &Field<'a>) -> Vec<&'a str> {
        field
            .keys()
            .inspect_err(|_| self.fail(field, "it must be a map; write it as key: value"))
            .unwrap_or_default()
    }

    /// Rejects keys that are not in `known`. An obsolete key, or one that sets nothing, only gets a warning.
    pub fn allow_only(&mut self, field: &Field, known: &[&str]) {
        for key in self.keys(field).into_iter().filter(|key| !known.contains(key)) {
            let part = field.get(key);
            if OBSOLETE.contains(&key) || key.strip_suffix("Image").is_some_and(|stem| !stem.is_empty()) {
                self.warnings.push(problem_at(&part, "it is obsolete, and is ignored; remove it"));
                continue;
            }
            let is_near = |candidate: &&&str| {
                strsim::damerau_levenshtein(&candidate.to_lowercase(), &key.to_lowercase()) <= 2
            };
            let near = known.iter().filter(|candidate| key.len() < 64 && candidate.len() > 4).find(is_near);
            let message = match near {
                Some(near) => format!("there is no such key; write {near}"),
                None => "it is not supported, and ignoring it would build another cluster; remove it".into(),
            };
            match part.keys() {
                Ok(inner) if inner.is_empty() => {
                    self.warnings.push(problem_at(&part, "it is not supported, and sets nothing; remove it"))
                }
                Ok(inner) if near.is_none() => {
                    for key in inner.iter().take(MAX_ITEMS) {
                        self.fail(&part.get(key), &message);
                    }
                }
                _ => self.fail(&part, message),
            }
        }
    }

    pub fn items<'a>(&mut self, field: &'a Field<'a>) -> Vec<Field<'a>> {
        let items =
            field.items().inspect_err(|_| self.fail(field, "it must be a list; begin each item with \"- \""));
        let fits = |items: &Vec<_>| {
            self.require(items.len() <= MAX_ITEMS, field, format!("give at most {MAX_ITEMS}"))
        };
        items.ok().filter(fits).unwrap_or_default()
    }

    /// Returns a text field, or `None` if it is absent or invalid. `remedy` is reported if `valid` fails.
    pub fn text(&mut self, field: &Field, valid: impl Fn(&str) -> bool, remedy: &str) -> Option<String> {
        let text = field.value.as_str();
        let is_scalar = field.value.is_boolean() || field.value.is_number();
        let remedy = match text {
            _ if !field.is_set() => return None,
            // CloudFormation would substitute a secret or a parameter here, and offers no way to escape the
            // sequence.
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

    /// Reads a name from which a logical ID is derived.
    pub fn name(&mut self, field: &Field) -> Option<String> {
        let valid = |name: &str| name.len() <= 63 && is_made_of(name, "-") && !name.starts_with('-');
        self.text(field, valid, "use at most 63 letters, digits and inner '-', as a logical ID comes from it")
    }

    pub fn required_name(&mut self, field: &Field) -> Option<String> {
        self.require(field.is_set(), field, "it is required; give a name");
        self.name(field)
    }

    /// Reads one of `choices`. The first is the default.
    pub fn choice(&mut self, field: &Field, choices: &[&str]) -> String {
        let remedy = format!("write one of {}", choices.join(", "));
        self.text(field, |choice| choices.contains(&choice), &remedy).unwrap_or(choices[0].into())
    }

    pub fn flag(&mut self, field: &Field) -> Option<bool> {
        self.require(
            !field.is_set() || field.value.is_boolean(),
            field,
            "write true or false, without quotes",
        );
        field.value.as_bool()
    }

    pub fn number(&mut self, field: &Field, min: u32, max: u32) -> Option<u32> {
        let number = field.whole_number(min, max).ok();
        let remedy = format!("give a whole number from {min} to {max}, without quotes");
        self.require(!field.is_set() || number.is_some(), field, remedy);
        number
    }

    /// Reads a CIDR range with a prefix length from `widest` to `narrowest`. The default applies only if the
    /// field is absent, not if it is invalid.
    pub fn range(
        &mut self,
        field: &Field,
        default: Option<&str>,
        [widest, narrowest]: [u8; 2],
    ) -> Option<Ipv4Net> {
        if !field.is_set() && default.is_some() {
            return default?.parse().ok();
        }
        let parse = |text: &str| text.parse::<Ipv4Net>().ok().filter(|range| range.to_string() == text);
        let range = parse(&self.required(
            field,
            |text| parse(text).is_some(),
            "write an IPv4 range such as 10.0.0.0/24",
        ))?;
        let is_valid = self.require(
            range == range.trunc(),
            field,
            format!("{range} is not the start of its range; write {}", range.trunc()),
        ) && self.require(
            (widest..=narrowest).contains(&range.prefix_len()),
            field,
            format!("give a range from /{widest} to /{narrowest}"),
        );
        is_valid.then_some(range)
    }

    /// Reads the CIDR ranges that are allowed to connect, sorted and without duplicates.
    pub fn sources(&mut self, field: &Field) -> Vec<Ipv4Net> {
        let mut ranges =
            Vec::from_iter(self.items(field).iter().filter_map(|item| self.range(item, None, [0, 32])));
        ranges.sort();
        ranges.dedup();
        ranges
    }
}
