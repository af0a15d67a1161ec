//! Names the programs to install, whether they come from conda-forge or from their official releases.

pub(crate) const SERVERS: [&str; 3] = ["etcd", "kube-apiserver", "kube-controller-manager"];
pub(crate) const KUBECTL: &str = "kubectl";

/// Programs that are installed together.
pub(crate) struct Bundle {
    pub title: String,
    /// The conda-forge packages that provide the programs.
    pub packages: Vec<String>,
    /// The programs' paths, relative to the environment's `bin` folder.
    pub programs: Vec<&'static str>,
}

pub(crate) fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}
