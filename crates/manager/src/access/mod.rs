//! What a user may do: access reviews, and lookups of RoleBindings.

mod grants;

use pleach_client::{Client, Error, Path};
use pleach_core::admit::User;
use pleach_core::kind;
use serde_json::{Value, json};

pub use self::grants::Grants;

/// Returns whether the API server lets `user` do what `attributes` describe.
pub async fn may(client: &Client, user: &User, attributes: Value) -> Result<bool, Error> {
    let spec = json!({
        "user": user.username,
        "uid": user.uid,
        "groups": user.groups,
        "extra": user.extra,
        "resourceAttributes": attributes,
    });
    let reviewed = client.create(&Path::of(&kind::ACCESS_REVIEWS, None), &json!({"spec": spec})).await?;
    Ok(reviewed["status"]["allowed"] == true)
}
