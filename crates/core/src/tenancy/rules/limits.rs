//! Allow-lists, and the words in which a Namespace's annotations give them to CEL.

use crate::tenancy::errors::FieldErrors;

pub const MAX_ENTRIES: usize = 64;
/// The words of a limit that allows everything.
pub const NO_LIMIT: &str = "*";
/// The words of an empty list.
pub const NOTHING: &str = "(none)";
/// A refusal shows this many characters of the offence, and of the limit.
pub const MAX_SHOWN: usize = 600;

/// A list that allows everything if it is absent, and nothing if it is empty.
pub type List = Option<Vec<String>>;
/// Returns whether the first entry allows all that the second one does.
pub type Covers = fn(&str, &str) -> bool;
pub const EQUALS: Covers = |one, other| one == other;

/// The name of a limit, and its words.
pub type Limit = (&'static str, String);

/// One check of a rule in CEL. It is skipped while its limit is [`NO_LIMIT`].
pub struct Check {
    pub limit: &'static str,
    /// The list of offences of the state `o`. `LIMIT` stands for the limit's words, and `TEXT` for all of
    /// its annotation. Only an offence's first line is shown, and the rest tells it from an older one.
    pub offences: String,
}

pub fn check(limit: &'static str, offences: impl Into<String>) -> Check {
    Check { limit, offences: offences.into() }
}

pub fn allows(list: &List, value: &str, covers: Covers) -> bool {
    list.as_ref().is_none_or(|entries| entries.iter().any(|entry| covers(entry, value)))
}

/// Sorts a list and drops the entries that others cover, so that lists with the same meaning are equal.
pub fn tidy(list: &mut List, covers: Covers) {
    let Some(entries) = list else { return };
    entries.sort();
    entries.dedup();
    let is_covered = |entry: &String| entries.iter().any(|other| other != entry && covers(other, entry));
    *entries = entries.iter().filter(|entry| !is_covered(entry)).cloned().collect();
}

/// Keeps the narrower entry of each pair that overlaps.
pub fn intersect(upper: &mut List, lower: &List, covers: Covers) {
    if lower.is_some() {
        let within = |list: &List, other: &List| {
            Vec::from_iter(list.iter().flatten().filter(|entry| allows(other, entry, covers)).cloned())
        };
        *upper = Some([within(upper, lower), within(lower, upper)].concat());
        tidy(upper, covers);
    }
}

pub fn words(list: &List) -> String {
    match list.as_deref() {
        None => NO_LIMIT.into(),
        Some([]) => NOTHING.into(),
        Some(entries) => {
            Vec::from_iter(entries.iter().map(|entry| if entry.is_empty() { "\"\"" } else { entry }))
                .join(" ")
        }
    }
}

/// Returns the words of a limit that is either `word` or absent.
pub fn word_if(is_set: bool, word: &str) -> String {
    if is_set { word } else { NO_LIMIT }.into()
}

/// Reports a list that is too long, and each entry that is not valid. `form` says what is wanted.
pub fn validate<'a>(
    errors: &mut FieldErrors,
    path: &str,
    entries: impl IntoIterator<Item = &'a String>,
    is_valid: impl Fn(&str) -> bool,
    form: &str,
) {
    for (at, entry) in entries.into_iter().enumerate().take(MAX_ENTRIES + 1) {
        errors.require(at < MAX_ENTRIES, path, &format!("give at most {MAX_ENTRIES} entries"));
        errors.require(entry.len() <= 317 && is_valid(entry), format!("{path}[{at}]"), form);
    }
}

/// Returns a list that allows all of `values`. While there are too many, `widen` makes the deepest ones
/// cover more.
pub fn covering(values: Vec<String>, covers: Covers, widen: fn(&str) -> Option<String>) -> List {
    let depth = |entry: &String| std::iter::successors(widen(entry), |wider| widen(wider)).count();
    let mut entries = std::collections::BTreeSet::from_iter(values);
    while entries.len() > MAX_ENTRIES
        && let Some(deepest @ 1..) = entries.iter().map(depth).max()
    {
        let wider = |entry: String| widen(&entry).filter(|_| depth(&entry) == deepest).unwrap_or(entry);
        entries = entries.into_iter().map(wider).collect();
    }
    let mut list = Some(Vec::from_iter(entries));
    tidy(&mut list, covers);
    list
}

/// Returns the sentence for one offence. The ValidatingAdmissionPolicies word theirs in the same way.
pub fn sentence(offence: &str, (name, words): &Limit) -> String {
    let shown = |text: &str| {
        let line = text.split('\n').next().unwrap_or_default();
        line.char_indices().nth(MAX_SHOWN).map_or(line.into(), |(end, _)| format!("{}...", &line[..end]))
    };
    format!("{} is not allowed ({name}: {})", shown(offence), shown(words))
}

/// Returns the offence in a [`sentence`], without the limit.
pub fn subject_of(sentence: &str) -> &str {
    sentence.split(" is not allowed (").next().unwrap_or_default()
}
