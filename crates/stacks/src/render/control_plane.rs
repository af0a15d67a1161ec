//! The control plane's stack: controllers that keep no state, and the load balancers before them.

use serde_json::{Value, json};

use super::machines::{Group, add_group, add_role, allow, allow_key, secret_arn};
use super::{Exports, security_group, subnets, vpc};
use crate::boot::{self, Boot};
use crate::config::{Cluster, Endpoint, Subnet, one_per_zone};
use crate::names;
use crate::template::{Template, attribute, reference};

const API_PORT: u16 = 6443;
const INTERNAL: &str = "InternalBalancer";

/// The security group of a load balancer, and the rule that lets it reach the controllers. Gives that rule's ID.
fn add_access(
    template: &mut Template,
    cluster: &Cluster,
    stem: &str,
    port: u16,
    sources: Vec<(&str, Value)>,
) -> String {
    let (group, rule) = (format!("{stem}SecurityGroup"), format!("{stem}ToControllers"));
    let ingress =
        Vec::from_iter(sources.into_iter().map(
            |(key, source)| json!({"IpProtocol": "tcp", "FromPort": port, "ToPort": port, key: source}),
        ));
    let properties = json!({
        "GroupDescription": "A load balancer of the Kubernetes API",
        "VpcId": vpc(cluster),
        "SecurityGroupIngress": ingress,
    });
    template.add(&group, "EC2::SecurityGroup", properties);
    let properties = json!({
        "GroupId": security_group(cluster, "Controller"),
        "SourceSecurityGroupId": reference(&group),
        "IpProtocol": "tcp",
        "FromPort": API_PORT,
        "ToPort": API_PORT,
    });
    template.add(&rule, "EC2::SecurityGroupIngress", properties);
    rule
}

fn scheme(is_private: bool) -> &'static str {
    if is_private { "internal" } else { "internet-facing" }
}

fn classic(cluster: &Cluster, stem: &str, port: u16, is_private: bool, homes: &[Subnet]) -> Value {
    json!({
        "Scheme": scheme(is_private),
        "Subnets": subnets(cluster, homes),
        "SecurityGroups": [reference(&format!("{stem}SecurityGroup"))],
        "CrossZone": true,
        // A watch may be silent for long.
        "ConnectionSettings": {"IdleTimeout": 3600},
        "Listeners": [{"Protocol": "TCP", "LoadBalancerPort": port.to_string(), "InstanceProtocol": "TCP", "InstancePort": API_PORT.to_string()}],
        "HealthCheck": {"Target": format!("TCP:{API_PORT}"), "HealthyThreshold": "2", "UnhealthyThreshold": "2", "Interval": "10", "Timeout": "5"},
    })
}

/// Gives the ID of what the controllers register with. A resource cannot change its type, so each kind has its own IDs.
fn add_endpoint(template: &mut Template, cluster: &Cluster, stem: &str, endpoint: &Endpoint) -> String {
    let (balancer, targets) = (
        format!("{stem}{}Balancer", if endpoint.is_classic { "Classic" } else { "Network" }),
        format!("{stem}Targets"),
    );
    if endpoint.is_classic {
        template.add(
            &balancer,
            "ElasticLoadBalancing::LoadBalancer",
            classic(cluster, stem, 443, endpoint.is_private, &endpoint.subnets),
        );
    } else {
        let properties = json!({
            "Type": "network",
            "Scheme": scheme(endpoint.is_private),
            "Subnets": subnets(cluster, &endpoint.subnets),
            "SecurityGroups": [reference(&format!("{stem}SecurityGroup"))],
            "LoadBalancerAttributes": [{"Key": "load_balancing.cross_zone.enabled", "Value": "true"}],
        });
        template.add(&balancer, "ElasticLoadBalancingV2::LoadBalancer", properties);
        let properties = json!({
            "VpcId": vpc(cluster),
            "Protocol": "TCP",
            "Port": API_PORT,
            "HealthCheckProtocol": "TCP",
            // Or a controller could not reach itself.
            "TargetGroupAttributes": [{"Key": "preserve_client_ip.enabled", "Value": "false"}],
        });
        template.add(&targets, "ElasticLoadBalancingV2::TargetGroup", properties);
        let forward = json!({"Type": "forward", "TargetGroupArn": reference(&targets)});
        let properties = json!({
            "LoadBalancerArn": reference(&balancer),
            "Protocol": "TCP",
            "Port": 443,
            "DefaultActions": [forward],
        });
        template.add(&format!("{stem}Listener"), "ElasticLoadBalancingV2::Listener", properties);
    }
    if let Some(zone) = &endpoint.hosted_zone {
        let record = json!({
            "HostedZoneId": zone,
            "Name": format!("{}.", endpoint.dns_name),
            "Type": "CNAME",
            "TTL": "300",
            "ResourceRecords": [attribute(&balancer, "DNSName")],
        });
        // Under another ID the same record would be made before the old is removed, which Route 53 refuses.
        let digest = crate::store::hash(format!("{zone} {}", endpoint.dns_name).as_bytes());
        template.add(&format!("Record{}", &digest[..12]), "Route53::RecordSet", record);
    }
    template.output(stem, attribute(&balancer, "DNSName"));
    if endpoint.is_classic { balancer } else { targets }
}

pub fn render<'a>(cluster: &'a Cluster, boots: &mut Vec<Boot>) -> Template<'a> {
    let (controller, stack) = (&cluster.controller, &cluster.stacks[2]);
    let mut template = Template::new(format!("The control plane of {}", cluster.name), &stack.place);
    let others = [
        Some(allow(
            &["secretsmanager:GetSecretValue", "secretsmanager:PutSecretValue"],
            secret_arn(cluster, names::JOIN),
        )),
        allow_key(cluster, "secretsmanager", &["kms:GenerateDataKey"]),
        Some(allow(&["ec2:DescribeInstances"], json!("*"))),
    ];
    add_role(&mut template, cluster, &stack.id, &names::KEYS, others.into_iter().flatten());

    // Every node has its address, so it stays of one kind whatever the endpoints become.
    let nodes = ["Controller", "Worker"].map(|it| ("SourceSecurityGroupId", security_group(cluster, it)));
    let mut needs = vec![add_access(&mut template, cluster, "Internal", API_PORT, nodes.into())];
    template.add(
        INTERNAL,
        "ElasticLoadBalancing::LoadBalancer",
        classic(cluster, "Internal", API_PORT, true, &one_per_zone(&controller.subnets)),
    );
    template.export(
        &Exports::ControlPlane.prefix(cluster),
        "InternalAddress",
        attribute(INTERNAL, "DNSName"),
    );

    let (mut balancers, mut targets) = (vec![reference(INTERNAL)], Vec::new());
    for endpoint in &cluster.endpoints {
        template.blame = &endpoint.named.place;
        let (stem, sources) = (
            names::endpoint(&endpoint.named.id),
            endpoint.sources.iter().map(|it| ("CidrIp", json!(it.to_string()))),
        );
        needs.push(add_access(&mut template, cluster, &stem, 443, sources.collect()));
        let id = add_endpoint(&mut template, cluster, &stem, endpoint);
        if endpoint.is_classic { &mut balancers } else { &mut targets }.push(reference(&id));
    }
    let members = cluster
        .etcd
        .members()
        .map(|(member, _)| Exports::Etcd.get(cluster, &format!("Member{member}Address")));
    let boot = boot::controller(cluster, attribute(INTERNAL, "DNSName"), members.collect());
    let group = Group {
        machines: controller,
        boot: &boot,
        link: ("SecurityGroupIds", json!([security_group(cluster, "Controller")])),
        sizes: [controller.count, controller.count + 1, controller.count],
        properties: json!({
            "DesiredCapacity": controller.count.to_string(),
            "VPCZoneIdentifier": subnets(cluster, &controller.subnets),
            "LoadBalancerNames": balancers,
            "TargetGroupARNs": Some(targets).filter(|it| !it.is_empty()),
        }),
    };
    add_group(&mut template, cluster, group)["DependsOn"] = json!(needs);
    boots.push(boot);
    template
}
