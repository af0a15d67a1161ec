//! Renders `cluster.yaml` as CloudFormation stacks, and compares them with the deployed stacks to produce a
//! plan or a refusal.

mod boot;
pub mod changes;
pub mod config;
pub mod guard;
mod hints;
mod kinds;
pub mod names;
pub mod plan;
pub mod render;
mod resolve;
mod rule_quota;
pub mod store;
mod template;
pub mod tree;

use pleach_manifest::{Origin, Problem};

use self::config::Cluster;
use self::render::Rendered;
pub use self::template::STACK;

/// A valid cluster file and the stacks rendered from it.
pub struct Loaded {
    pub cluster: Cluster,
    pub rendered: Rendered,
    pub warnings: Vec<Problem>,
}

/// Reads and renders a cluster file. On failure, returns every problem, in line order.
pub fn load(file: &str, text: &str) -> Result<Loaded, Vec<Problem>> {
    let (cluster, mut reader) = config::read(file, text)?;
    // Render even an invalid file, because size limits and logical ID collisions show only in the templates.
    let rendered = render::render(&cluster, &mut reader.problems);
    let whole_file = |message| Problem { origin: Origin { file: Some(file.into()), line: 0 }, message };
    reader.warnings.extend(rule_quota::warnings(&rendered.release).into_iter().map(whole_file));
    for list in [&mut reader.problems, &mut reader.warnings] {
        list.sort_by_key(|problem| problem.origin.line);
        list.dedup();
    }
    if !reader.problems.is_empty() {
        return Err(reader.problems);
    }
    Ok(Loaded { cluster, rendered, warnings: reader.warnings })
}
