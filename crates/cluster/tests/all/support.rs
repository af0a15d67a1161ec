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
    fragments.iter().for_each(|it| assert!(text.contains(it), "no {it:?} in:\n{text}"));
}

/// All that it prints, having ended with `code`.
#[track_caller]
pub fn ends(command: &mut Command, code: i32, fragments: &[&str]) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{printed}");
    assert_has(&printed, fragments);
    printed
}

/// A folder with a `cluster.yaml`, and with no way to AWS but the proxy.
pub struct Desk {
    folder: tempfile::TempDir,
    pub proxy: Proxy,
}

impl Desk {
    pub fn new(text: &str) -> Self {
        let desk = Self { folder: tempfile::tempdir().unwrap(), proxy: Proxy::start() };
        desk.save(text);
        desk
    }

    /// With the bucket made, and the case under a name of its own.
    pub fn on_moto(name: &str, of: &str) -> Self {
        let text = String::from_iter(case(of).lines().map(|it| {
            if it.starts_with("clusterName") { format!("clusterName: {name}\n") } else { format!("{it}\n") }
        }));
        let desk = Self::new(&text);
        desk.proxy.call("s3", "PUT /pleach-test", "<CreateBucketConfiguration><LocationConstraint>us-west-2</LocationConstraint></CreateBucketConfiguration>");
        desk
    }

    /// With the stand-in for kube-aws's stacks deployed.
    pub fn on_legacy(name: &str) -> Self {
        let desk = Self::on_moto(name, "migration");
        let read = |name| fs::read_to_string(case_file(name)).unwrap();
        desk.proxy.call(
            "s3",
            "PUT /pleach-test/legacy/control-plane.json",
            &read("legacy-control-plane.json"),
        );
        desk.proxy.ask(
            "cloudformation",
            "CreateStack",
            &[("StackName", name), ("TemplateBody", &read("legacy-root.json"))],
        );
        desk
    }

    pub fn at(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.at(name)).unwrap()
    }

    pub fn save(&self, text: &str) -> &Self {
        fs::write(self.at("cluster.yaml"), text).unwrap();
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
        let printed = ends(&mut self.command(arguments), code, fragments);
        assert!(!printed.contains("PRIVATE KEY") && !printed.contains("panicked"), "{printed}");
        printed
    }

    /// Also requires that nothing is written.
    #[track_caller]
    pub fn look(&self, arguments: &str, code: i32, fragments: &[&str]) -> String {
        self.proxy.take();
        let printed = self.run(arguments, code, fragments);
        assert_eq!(self.proxy.take_writes(), [""; 0]);
        printed
    }

    /// The physical ID of a resource.
    pub fn physical(&self, stack: &str, id: &str) -> String {
        let listed = self.proxy.ask("cloudformation", "ListStackResources", &[("StackName", stack)]);
        let own = listed
            .split("<member>")
            .find(|it| it.contains(&format!(">{id}</LogicalResourceId>")))
            .unwrap_or_else(|| panic!("no {id} in {listed}"));
        elements(own, "PhysicalResourceId").concat()
    }

    /// The IDs of those that a stack has made.
    pub fn vpcs(&self, stack: &str) -> Vec<String> {
        let filter = [
            ("Filter.1.Name", "tag:aws:cloudformation:stack-name"),
            ("Filter.1.Value.1", &format!("{stack}-*")),
        ];
        elements(&self.proxy.ask("ec2", "DescribeVpcs", &filter), "vpcId")
    }
}

/// The text of each such element.
pub fn elements(xml: &str, name: &str) -> Vec<String> {
    xml.split(&format!("<{name}>")).skip(1).map(|it| it.split('<').next().unwrap().into()).collect()
}
