use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::proxy::Proxy;

pub const CASES: [&str; 3] = ["minimal", "multi-az", "migration"];

pub fn case_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../stacks/tests/cases").join(name)
}

pub fn case(name: &str) -> String {
    fs::read_to_string(case_file(&format!("{name}.yaml"))).unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, fragments: &[&str]) {
    for fragment in fragments {
        assert!(text.contains(fragment), "no {fragment:?} in:\n{text}");
    }
}

/// Runs a command, checks its exit code and output, and returns its stdout followed by its stderr.
#[track_caller]
pub fn assert_exit(command: &mut Command, code: i32, fragments: &[&str]) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{printed}");
    assert_has(&printed, fragments);
    printed
}

/// A folder with a `cluster.yaml`, in which commands can reach AWS only through the proxy.
pub struct Workdir {
    folder: tempfile::TempDir,
    pub proxy: Proxy,
}

impl Workdir {
    pub fn new(text: &str) -> Self {
        let workdir = Self { folder: tempfile::tempdir().unwrap(), proxy: Proxy::start() };
        workdir.save(text);
        workdir
    }

    /// Creates the bucket, and uses the case `case_name` with `name` as its cluster name.
    pub fn on_moto(name: &str, case_name: &str) -> Self {
        let text = String::from_iter(case(case_name).lines().map(|line| {
            if line.starts_with("clusterName") {
                format!("clusterName: {name}\n")
            } else {
                format!("{line}\n")
            }
        }));
        let workdir = Self::new(&text);
        workdir.proxy.call(
            "s3",
            "PUT /pleach-test",
            "<CreateBucketConfiguration><LocationConstraint>us-west-2</LocationConstraint>\
             </CreateBucketConfiguration>",
        );
        workdir
    }

    /// Also deploys stacks that imitate those of kube-aws.
    pub fn on_legacy(name: &str) -> Self {
        let workdir = Self::on_moto(name, "migration");
        let read = |name| fs::read_to_string(case_file(name)).unwrap();
        workdir.proxy.call(
            "s3",
            "PUT /pleach-test/legacy/control-plane.json",
            &read("legacy-control-plane.json"),
        );
        workdir.proxy.ask(
            "cloudformation",
            "CreateStack",
            &[("StackName", name), ("TemplateBody", &read("legacy-root.json"))],
        );
        workdir
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn save(&self, text: &str) -> &Self {
        fs::write(self.path("cluster.yaml"), text).unwrap();
        self
    }

    #[track_caller]
    pub fn edit(&self, old: &str, new: &str) -> &Self {
        assert_has(&self.read("cluster.yaml"), &[old]);
        self.save(&self.read("cluster.yaml").replace(old, new))
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pleach-cluster"));
        command.args(arguments.split_whitespace()).current_dir(&self.folder).stdin(Stdio::null()).env_clear();
        command
            .env("HOME", self.folder.path())
            .env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", self.proxy.port));
        command.envs([
            ("AWS_ACCESS_KEY_ID", "dummy"),
            ("AWS_SECRET_ACCESS_KEY", "dummy"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &str, code: i32, fragments: &[&str]) -> String {
        let printed = assert_exit(&mut self.command(arguments), code, fragments);
        assert!(!printed.contains("PRIVATE KEY") && !printed.contains("panicked"), "{printed}");
        printed
    }

    /// Runs a command like `run`, and checks that it wrote nothing to AWS.
    #[track_caller]
    pub fn run_read_only(&self, arguments: &str, code: i32, fragments: &[&str]) -> String {
        self.proxy.take();
        let printed = self.run(arguments, code, fragments);
        assert_eq!(self.proxy.take_writes(), [""; 0]);
        printed
    }

    /// Returns the physical ID of a resource.
    pub fn physical(&self, stack: &str, id: &str) -> String {
        let listed = self.proxy.ask("cloudformation", "ListStackResources", &[("StackName", stack)]);
        let member = listed
            .split("<member>")
            .find(|member| member.contains(&format!(">{id}</LogicalResourceId>")))
            .unwrap_or_else(|| panic!("no {id} in {listed}"));
        elements(member, "PhysicalResourceId").concat()
    }

    /// Returns the IDs of the VPCs that a stack's children created.
    pub fn vpcs(&self, stack: &str) -> Vec<String> {
        let filter = [
            ("Filter.1.Name", "tag:aws:cloudformation:stack-name"),
            ("Filter.1.Value.1", &format!("{stack}-*")),
        ];
        elements(&self.proxy.ask("ec2", "DescribeVpcs", &filter), "vpcId")
    }
}

/// Returns the text of each XML element called `name`.
pub fn elements(xml: &str, name: &str) -> Vec<String> {
    xml.split(&format!("<{name}>")).skip(1).map(|rest| rest.split('<').next().unwrap().into()).collect()
}
