//! What every kind of machine has: a role, a launch template and a scaling group.

use serde_json::{Value, json};

use super::name_tag;
use crate::boot::Boot;
use crate::config::{Cluster, Machines};
use crate::names;
use crate::template::{Template, attribute, reference};

const MAX_USER_DATA: usize = 16_384;
/// How long CloudFormation waits for a new machine's success signal.
const SIGNAL_TIMEOUT: &str = "PT30M";

pub fn allow(actions: &[&str], resource: Value) -> Value {
    json!({"Effect": "Allow", "Action": actions, "Resource": resource})
}

/// Returns an ARN in this account and region. `rest` goes into `Fn::Sub` unescaped, so the only user input
/// that it may contain is validated names.
pub fn arn(service: &str, rest: &str) -> Value {
    json!({
        "Fn::Sub": format!("arn:${{AWS::Partition}}:{service}:${{AWS::Region}}:${{AWS::AccountId}}:{rest}"),
    })
}

/// Returns a pattern for a secret's ARN, to which Secrets Manager appends six random characters.
pub fn secret_arn(cluster: &Cluster, name: &str) -> Value {
    arn("secretsmanager", &format!("secret:{}-??????", names::secret(&cluster.name, name)))
}

/// Returns a statement that allows the use of the cluster's KMS key, but only through `service`.
pub fn allow_key(cluster: &Cluster, service: &str, actions: &[&str]) -> Option<Value> {
    // A policy cannot name a key by its alias.
    let key = cluster
        .kms_key
        .as_ref()
        .map(|key| if key.contains(":alias/") { arn("kms", "key/*") } else { json!(key) })?;
    let mut statement = allow(actions, key);
    statement["Condition"] = json!({
        "StringEquals": {"kms:ViaService": format!("{service}.{}.amazonaws.com", cluster.store.region)},
    });
    Some(statement)
}

/// Adds the IAM role and instance profile of a stack's machines. `secrets` names the secrets they may read.
pub fn add_role(
    template: &mut Template,
    cluster: &Cluster,
    stack: &str,
    secrets: &[&str],
    extra_statements: impl IntoIterator<Item = Value>,
) {
    let bundles = format!(
        "arn:${{AWS::Partition}}:s3:::{}/{}/*",
        cluster.store.bucket,
        cluster.store.boot_folder(stack)
    );
    // List these actions, because Session Manager's managed policy would also allow reading every parameter.
    let sessions = [
        "ssm:UpdateInstanceInformation",
        "ssmmessages:CreateControlChannel",
        "ssmmessages:CreateDataChannel",
        "ssmmessages:OpenControlChannel",
        "ssmmessages:OpenDataChannel",
    ];
    let mut statements = vec![
        allow(&["s3:GetObject"], json!({"Fn::Sub": bundles})),
        allow(&["cloudformation:SignalResource"], reference("AWS::StackId")),
        allow(
            &["secretsmanager:GetSecretValue"],
            secrets.iter().map(|name| secret_arn(cluster, name)).collect(),
        ),
        allow(&sessions, json!("*")),
    ];
    statements
        .extend(allow_key(cluster, "secretsmanager", &["kms:Decrypt"]).into_iter().chain(extra_statements));
    let trust =
        json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}});
    let document = |statements: Vec<Value>| json!({"Version": "2012-10-17", "Statement": statements});
    let policies = [json!({"PolicyName": "boot", "PolicyDocument": document(statements)})];
    template.add(
        "Role",
        "IAM::Role",
        json!({"AssumeRolePolicyDocument": document(vec![trust]), "Policies": policies}),
    );
    template.add("Profile", "IAM::InstanceProfile", json!({"Roles": [reference("Role")]}));
}

pub struct Group<'a> {
    pub machines: &'a Machines,
    pub boot: &'a Boot,
    /// The launch template's key and value that attach a machine to the network.
    pub link: (&'static str, Value),
    /// The minimum size, the maximum size, and how many machines stay in service during a rolling update.
    pub sizes: [u32; 3],
    /// Additional properties of the Auto Scaling group.
    pub properties: Value,
}

pub fn add_group<'t>(template: &'t mut Template, cluster: &Cluster, group: Group) -> &'t mut Value {
    let Group { machines, boot, link, sizes: [min_size, max_size, min_in_service], mut properties } = group;
    if boot.cloud_config().len() > MAX_USER_DATA {
        template.fail(format!(
            "the user data would have more than the {MAX_USER_DATA} bytes that EC2 takes; shorten the names"
        ));
    }
    let disk = json!({
        "VolumeSize": machines.root.size,
        "VolumeType": machines.root.kind,
        "Iops": machines.root.iops,
        "Encrypted": true,
    });
    let data = json!({
        "ImageId": cluster.ami,
        "InstanceType": machines.instance_type,
        "KeyName": cluster.key_name,
        "IamInstanceProfile": {"Arn": attribute("Profile", "Arn")},
        "BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": disk}],
        // One hop keeps the machine's credentials from every pod that is not on the host's network.
        "MetadataOptions": {"HttpTokens": "required", "HttpPutResponseHopLimit": 1},
        "UserData": boot.user_data(),
        link.0: link.1,
    });
    let launch = format!("{}LaunchTemplate", boot.group);
    template.add(&launch, "EC2::LaunchTemplate", json!({"LaunchTemplateData": data}));
    properties["LaunchTemplate"] =
        json!({"LaunchTemplateId": reference(&launch), "Version": attribute(&launch, "LatestVersionNumber")});
    properties["MinSize"] = json!(min_size.to_string());
    properties["MaxSize"] = json!(max_size.to_string());
    properties["Tags"] = name_tag(cluster, &boot.name);
    properties["Tags"][0]["PropagateAtLaunch"] = json!(true);
    let resource = template.add(&boot.group, "AutoScaling::AutoScalingGroup", properties);
    if min_size > 0 {
        resource["CreationPolicy"] =
            json!({"ResourceSignal": {"Count": min_size, "Timeout": SIGNAL_TIMEOUT}});
    }
    let rolling = json!({
        "MaxBatchSize": 1,
        "MinInstancesInService": min_in_service,
        "WaitOnResourceSignals": true,
        "PauseTime": SIGNAL_TIMEOUT,
    });
    // CloudFormation wants MinInstancesInService below MaxSize, and an empty group has nothing to roll.
    if max_size > 0 {
        resource["UpdatePolicy"] = json!({"AutoScalingRollingUpdate": rolling});
    }
    resource
}
