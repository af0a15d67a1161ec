//! What every kind of machine has: a role, a launch template and a scaling group.

use serde_json::{Value, json};

use super::name_tag;
use crate::boot::Boot;
use crate::config::{Cluster, Machines};
use crate::names;
use crate::template::{Template, attribute, reference};

const MOST_USER_DATA: usize = 16_384;
/// How long a machine has to say that it works.
const PATIENCE: &str = "PT30M";

pub fn allow(actions: &[&str], resource: Value) -> Value {
    json!({"Effect": "Allow", "Action": actions, "Resource": resource})
}

/// `rest` must have no text of the user's that is not a checked name.
pub fn arn(service: &str, rest: &str) -> Value {
    json!({"Fn::Sub": format!("arn:${{AWS::Partition}}:{service}:${{AWS::Region}}:${{AWS::AccountId}}:{rest}")})
}

/// Secrets Manager ends each ARN in six characters of its own.
pub fn secret_arn(cluster: &Cluster, name: &str) -> Value {
    arn("secretsmanager", &format!("secret:{}-??????", names::secret(&cluster.name, name)))
}

/// The use of the cluster's key, only through `service`.
pub fn allow_key(cluster: &Cluster, service: &str, actions: &[&str]) -> Option<Value> {
    // A policy cannot name a key by its alias.
    let key = cluster
        .kms_key
        .as_ref()
        .map(|it| if it.contains(":alias/") { arn("kms", "key/*") } else { json!(it) })?;
    let mut statement = allow(actions, key);
    statement["Condition"] = json!({"StringEquals": {"kms:ViaService": format!("{service}.{}.amazonaws.com", cluster.store.region)}});
    Some(statement)
}

/// `secrets` are those that it may read.
pub fn add_role(
    template: &mut Template,
    cluster: &Cluster,
    stack: &str,
    secrets: &[&str],
    others: impl IntoIterator<Item = Value>,
) {
    let bundles = format!(
        "arn:${{AWS::Partition}}:s3:::{}/{}/*",
        cluster.store.bucket,
        cluster.store.boot_folder(stack)
    );
    // Session Manager's usual policy would also read every parameter.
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
        allow(&["secretsmanager:GetSecretValue"], secrets.iter().map(|it| secret_arn(cluster, it)).collect()),
        allow(&sessions, json!("*")),
    ];
    statements.extend(allow_key(cluster, "secretsmanager", &["kms:Decrypt"]).into_iter().chain(others));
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
    /// What puts a machine on the network, in the launch template.
    pub link: (&'static str, Value),
    /// The least, the most, and how many stay while one is replaced.
    pub sizes: [u32; 3],
    /// More of the scaling group's.
    pub properties: Value,
}

pub fn add_group<'t>(template: &'t mut Template, cluster: &Cluster, group: Group) -> &'t mut Value {
    let Group { machines, boot, link, sizes: [least, most, staying], mut properties } = group;
    if boot.cloud_config().len() > MOST_USER_DATA {
        template.fail(format!(
            "the user data would have more than the {MOST_USER_DATA} bytes that EC2 takes; shorten the names"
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
    (properties["MinSize"], properties["MaxSize"]) = (json!(least.to_string()), json!(most.to_string()));
    properties["Tags"] = name_tag(cluster, &boot.name);
    properties["Tags"][0]["PropagateAtLaunch"] = json!(true);
    let resource = template.add(&boot.group, "AutoScaling::AutoScalingGroup", properties);
    if least > 0 {
        resource["CreationPolicy"] = json!({"ResourceSignal": {"Count": least, "Timeout": PATIENCE}});
    }
    let rolling = json!({
        "MaxBatchSize": 1,
        "MinInstancesInService": staying,
        "WaitOnResourceSignals": true,
        "PauseTime": PATIENCE,
    });
    resource["UpdatePolicy"] = json!({"AutoScalingRollingUpdate": rolling});
    resource
}
