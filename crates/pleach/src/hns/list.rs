//! `list`.

use anyhow::Result;
use pleach_client::Client;

use super::{Output, Tree};
use crate::output::{remark, render};

pub async fn run(client: &Client, flags: Output) -> Result<String> {
    let members = crate::review::namespaces(client).await?;
    if members.is_empty() {
        remark!("No RoleBinding names you or a group of yours, so you have no namespaces.");
    }
    render(flags.output, &Tree::of(&members), Tree::to_string)
}
