//! From `cluster.yaml` to CloudFormation stacks, and from those and the deployed ones to a plan or a refusal.

mod boot;
pub mod changes;
pub mod config;
pub mod guard;
mod hints;
pub mod names;
pub mod plan;
pub mod render;
mod resolve;
pub mod store;
mod template;
pub mod tree;

use pleach_manifest::Problem;

use self::config::Cluster;
use self::render::Rendered;
pub use self::template::STACK;

/// A file with no fault.
pub struct Loaded {
    pub cluster: Cluster,
    pub rendered: Rendered,
    pub warnings: Vec<Problem>,
}

/// Fails with every fault, in the order of the lines.
pub fn load(file: &str, text: &str) -> Result<Loaded, Vec<Problem>> {
    let (cluster, mut found) = config::read(file, text)?;
    // Sizes and logical IDs show only in the templates, so even a faulty file is rendered.
    let rendered = render::render(&cluster, &mut found.problems);
    for list in [&mut found.problems, &mut found.warnings] {
        list.sort_by_key(|it| it.origin.line);
        list.dedup();
    }
    match found.problems.is_empty() {
        true => Ok(Loaded { cluster, rendered, warnings: found.warnings }),
        false => Err(found.problems),
    }
}
