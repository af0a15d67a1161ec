//! `pleach plan`.

pub mod cluster;
mod trials;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use pleach_client::{Client, Connection};
use pleach_core::catalog::Catalog;
use pleach_core::settings::Settings;
use pleach_manifest::{Object, Problem};
use pleach_plan::manifest::Manifest;
use pleach_plan::{Class, Ground, Input, Plan, Rights, Store, catalog};

use super::ask::unquoted;
use super::{backup, manager};
use crate::flags::{ConnectionFlags, namespace};
use crate::output::{Format, try_print};

const RISKY: &str = "risky";
pub const REFUSED: u8 = 3;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Form {
    Text,
    Json,
    Markdown,
}

#[derive(Args)]
pub struct Showing {
    /// How to print the plan
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    pub output: Form,
    /// Leave no line or namespace out
    #[arg(long)]
    all: bool,
}

impl Showing {
    pub fn show(&self, plan: &Plan) -> Result<()> {
        try_print(&match self.output {
            Form::Text => plan.to_text(self.all),
            Form::Json => Format::Json.render(&plan.to_json())?,
            Form::Markdown => plan.to_markdown(self.all),
        })
    }
}

#[derive(Args)]
#[command(
    after_help = "Exit codes: 0 no change, 1 error, 2 changes or a partial answer, 3 something would be refused."
)]
pub struct Flags {
    /// A file, a folder or - with the manifests to apply; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Has no effect: folders are always read to the bottom
    #[arg(short = 'R', long, hide = true)]
    recursive: bool,
    /// Compare with these files, laid over the cluster, or with a backup in its place; repeatable
    #[arg(long, value_name = "PATH")]
    against: Vec<PathBuf>,
    /// Count what only --against has as deleted [default: true, but not for a backup]
    #[arg(long, requires = "against")]
    prune: Option<bool>,
    /// Contact no cluster
    #[arg(long)]
    offline: bool,
    /// Exit 2 only for these kinds of change, and else 0
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = PossibleValuesParser::new([RISKY].into_iter().chain(Class::ALL.iter().map(|it| it.name()))))]
    fail_on: Vec<String>,
    /// Take whoever applies it to have every right, and send no dry run; for read-only credentials
    #[arg(long)]
    ignore_rights: bool,
    /// The namespace of objects that name none [default: the context's]
    #[arg(short, long, alias = "default-namespace", value_parser = namespace)]
    namespace: Option<String>,
    /// A flag that the manager runs with, in place of those that it or a backup gives; repeatable
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    manager_flag: Vec<String>,
    #[command(flatten)]
    showing: Showing,
    #[command(flatten)]
    connection: ConnectionFlags,
}

fn all_or_problems<T>(read: impl IntoIterator<Item = Result<T, Problem>>) -> Result<Vec<T>> {
    let (mut all, mut problems) = (Vec::new(), Vec::new());
    read.into_iter()
        .for_each(|it| it.map_or_else(|problem| problems.push(problem.to_string()), |it| all.push(it)));
    let more = problems.len().checked_sub(20).filter(|it| *it > 0).map(|it| format!("and {it} more"));
    ensure!(problems.is_empty(), "{}", Vec::from_iter(problems.into_iter().take(20).chain(more)).join("\n"));
    Ok(all)
}

/// With the manager's flags, if they are a backup.
fn read(paths: &[PathBuf]) -> Result<(Vec<Object>, Option<Vec<String>>)> {
    let mut objects = all_or_problems(pleach_manifest::read(paths, |it| it))?;
    if let (Some(path), []) = (paths.first(), &objects[..]) {
        bail!("{}: there is no object in it; check the name", path.display());
    }
    let is_plain_list = |it: &Object| {
        it.kind() == "Kustomization"
            && it
                .root()
                .keys()
                .is_ok_and(|keys| keys.iter().all(|key| ["apiVersion", "kind", "resources"].contains(key)))
    };
    objects.retain(|it| !is_plain_list(it));
    let Some(file) =
        objects.iter().find(|it| backup::file::is_seal(&it.value)).map(|it| it.root().origin().file)
    else {
        return Ok((objects, None));
    };
    let saved =
        objects.iter().filter(|it| it.root().origin().file == file).map(|it| it.value.clone()).collect();
    let flags =
        backup::file::unsealed(saved).with_context(|| file.as_deref().unwrap_or_default().to_owned())?.flags;
    objects.retain(|it| !backup::file::is_seal(&it.value));
    Ok((objects, Some(unquoted(&flags))))
}

/// Of two of one name, the later is applied in the place of the earlier.
fn manifests(
    objects: &[Object],
    catalog: &Catalog,
    namespace: &str,
    notes: &mut Plan,
) -> Result<Vec<Manifest>> {
    let (mut kept, mut places) = (Vec::<Manifest>::new(), BTreeMap::new());
    for manifest in all_or_problems(objects.iter().map(|it| Manifest::read(it, catalog, namespace)))? {
        match *places.entry((manifest.kind.clone(), manifest.place.clone())).or_insert(kept.len()) {
            at if at == kept.len() => kept.push(manifest),
            at => {
                notes.warnings.push(format!(
                    "{}: {} takes the place of the one at {}",
                    manifest.origin,
                    manifest.title(),
                    kept[at].origin
                ));
                kept[at] = manifest;
            }
        }
    }
    let repeated = objects.iter().flat_map(|it| it.repeated_keys());
    notes.warnings.extend(
        repeated.map(|it| format!("{it}: a key is given again, and as in kubectl only the last counts")),
    );
    Ok(kept)
}

/// `plan`, with what was noted on the way to it.
pub fn noted(mut plan: Plan, notes: Plan) -> Plan {
    (plan.partial, plan.warnings) = (notes.partial, [notes.warnings, plan.warnings].concat());
    plan.unknown.splice(..0, notes.unknown);
    plan
}

/// The files of one run.
pub struct Files {
    pub against: Vec<Object>,
    pub objects: Vec<Object>,
    pub prune: bool,
    pub is_backup: bool,
}

impl Files {
    fn offline(&self, namespace: &str, settings: Option<Settings>) -> Result<Plan> {
        let (catalog, mut notes) =
            (catalog::offline(&Vec::from_iter(self.against.iter().chain(&self.objects))), Plan::default());
        let against = &manifests(&self.against, &catalog, namespace, &mut Plan::default())?;
        let manifests = &manifests(&self.objects, &catalog, namespace, &mut notes)?;
        notes.unknown.push("with no cluster: objects, workloads and use of quota that are in no file; the server's own validation; others' admission; your rights".into());
        notes.unknown.extend(settings.is_none().then(|| {
            "the manager's flags, which are taken to be the defaults unless you give --manager-flag".into()
        }));
        let (settings, now) = (Arc::new(settings.unwrap_or_default()), jiff::Timestamp::now().as_second());
        let ground = Ground {
            catalog,
            store: Store::default(),
            settings,
            now,
            is_live: false,
            read_only_in: BTreeMap::new(),
        };
        Ok(noted(
            pleach_plan::plan(
                ground,
                Input { against, manifests, prune: self.prune, is_backup: self.is_backup },
                &mut Rights::default(),
            ),
            notes,
        ))
    }

    pub async fn live(
        &self,
        client: &Client,
        namespace: &str,
        settings: Option<Settings>,
        as_caller: bool,
    ) -> Result<Plan> {
        let (mut catalog, mut notes) = (
            client.discover().await.context("cannot read the cluster; --offline plans without one")?,
            Plan::default(),
        );
        catalog::add_defined(&mut catalog, self.against.iter().chain(&self.objects));
        let against = &manifests(&self.against, &catalog, namespace, &mut Plan::default())?;
        let mut manifests = manifests(&self.objects, &catalog, namespace, &mut notes)?;
        let ground = cluster::read(
            client,
            catalog,
            Input { against, manifests: &manifests, prune: self.prune, is_backup: self.is_backup },
            settings,
            &mut notes,
        )
        .await?;
        if !as_caller {
            notes.unknown.push("with --ignore-rights: the server's own validation, others' admission, and the rights of whoever applies it".into());
            return Ok(noted(
                pleach_plan::plan(
                    ground,
                    Input { against, manifests: &manifests, prune: self.prune, is_backup: self.is_backup },
                    &mut Rights::default(),
                ),
                notes,
            ));
        }
        trials::dry_runs(client, &ground, against, &mut manifests, &mut notes).await?;
        Ok(noted(
            trials::with_rights(
                client,
                ground,
                Input { against, manifests: &manifests, prune: self.prune, is_backup: self.is_backup },
            )
            .await?,
            notes,
        ))
    }
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let stdins = flags.paths.iter().chain(&flags.against).filter(|it| it.as_os_str() == "-").count();
    ensure!(stdins < 2, "standard input can be read only once; name a file for the other");
    let ((against, saved_flags), (objects, _)) = (read(&flags.against)?, read(&flags.paths)?);
    let files = Files {
        against,
        objects,
        prune: flags.prune.unwrap_or(saved_flags.is_none()),
        is_backup: saved_flags.is_some(),
    };
    let is_offline = flags.offline || saved_flags.is_some();
    let manager_flags =
        [Some(flags.manager_flag), saved_flags].into_iter().flatten().find(|it| !it.is_empty());
    let settings = manager_flags.map(|it| manager::Flags::parse(&it)?.settings()).transpose()?;
    let plan = if is_offline {
        files.offline(flags.namespace.as_deref().unwrap_or("default"), settings)?
    } else {
        let client = Connection::from(flags.connection)
            .open()
            .await
            .context("cannot read the cluster; --offline plans without one")?;
        files
            .live(
                &client,
                flags.namespace.as_deref().unwrap_or(client.default_namespace()),
                settings,
                !flags.ignore_rights,
            )
            .await?
    };
    flags.showing.show(&plan)?;
    let counts = |class: Class| {
        flags.fail_on.is_empty()
            || flags.fail_on.iter().any(|it| it == class.name() || (it == RISKY && class.is_risky()))
    };
    Ok(match () {
        () if !plan.refusals.is_empty() => REFUSED.into(),
        () if !plan.partial.is_empty() || plan.changes.iter().any(|it| counts(it.kind)) => 2.into(),
        () => ExitCode::SUCCESS,
    })
}
