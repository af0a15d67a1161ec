//! Reading the items of lists and watches.

use pleach_client::Item;
use pleach_core::Name;
use pleach_core::entry::Entry;
use pleach_core::kind::Kind;
use pleach_core::model::{Meta, text};
use pleach_core::settings::Settings;

pub fn name_of(item: &Item) -> Name {
    text(&item.object["metadata"]["name"]).into()
}

pub fn namespace_of(item: &Item) -> Name {
    text(&item.object["metadata"]["namespace"]).into()
}

pub fn reduce(settings: &Settings, kind: &Kind, item: Item, keep_body: bool) -> Entry {
    if item.whole {
        Entry::reduce(settings, kind, item.object, keep_body)
    } else {
        Entry::unreadable(Meta::of(&item.object))
    }
}
