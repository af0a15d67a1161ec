//! The control plane stack: stateless controllers, and the load balancers in front of them.

use serde_json::{Value, json};

use super::machines::{Group, add_group, add_role, allow, allow_key, secret_arn};
use super::{Exports, security_group, subnets, vpc};
use crate::boot::{self, Boot};
use crate::config::{Cluster, Endpoint, Subnet, one_per_zone};
use crate::names;
use crate::template::{Template, attribute, reference};

const API_PORT: u16 = 6443;
const INTERNAL: &str = "InternalBalancer";

/// Adds a load balancer's security group, and the rule that lets it reach the controllers. Returns the rule's
/// logical ID.
fn add_access(
    template: &mut Template,
    cluster: &Cluster,
    prefix: &str,
    port: u16,
    sources: Vec<(&str, Value)>,
) -> String {
    let group = format!("{prefix}SecurityGroup");
    let rule = format!("{prefix}ToControllers");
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

fn classic(cluster: &Cluster, prefix: &str, port: u16, is_private: bool, placement: &[Subnet]) -> Value {
    json!({
        "Scheme": scheme(is_private),
        "Subnets": subnets(cluster, placement),
        "SecurityGroups": [reference(&format!("{prefix}SecurityGroup"))],
        "CrossZone": true,
        // A watch may be idle for a long time.
        "ConnectionSettings": {"IdleTimeout": 3600},
        "Listeners": [{
            "Protocol": "TCP",
            "LoadBalancerPort": port.to_string(),
            "InstanceProtocol": "TCP",
            "InstancePort": API_PORT.to_string(),
        }],
        "HealthCheck": {
            "Target": format!("TCP:{API_PORT}"),
            "HealthyThreshold": "2",
            "UnhealthyThreshold": "2",
            "Interval": "10",
            "Timeout": "5",
        },
    })
}

/// Adds an endpoint, and returns the logical ID of the resource that controllers register with. Classic and
/// network load balancers use different IDs, because a resource cannot change its type.
fn add_endpoint(template: &mut Template, cluster: &Cluster, prefix: &str, endpoint: &Endpoint) -> String {
    let balancer = format!("{prefix}{}Balancer", if endpoint.is_classic { "Classic" } else { "Network" });
    let targets = format!("{prefix}Targets");
    if endpoint.is_classic {
        template.add(
            &balancer,
            "ElasticLoadBalancing::LoadBalancer",
            classic(cluster, prefix, 443, endpoint.is_private, &endpoint.subnets),
        );
    } else {
        let properties = json!({
            "Type": "network",
            "Scheme": scheme(endpoint.is_private),
            "Subnets": subnets(cluster, &endpoint.subnets),
            "SecurityGroups": [reference(&format!("{prefix}SecurityGroup"))],
            "LoadBalancerAttributes": [{"Key": "load_balancing.cross_zone.enabled", "Value": "true"}],
        });
        template.add(&balancer, "ElasticLoadBalancingV2::LoadBalancer", properties);
        let properties = json!({
            "VpcId": vpc(cluster),
            "Protocol": "TCP",
            "Port": API_PORT,
            "HealthCheckProtocol": "TCP",
            // With the client IP preserved, a controller could not reach itself through the load balancer.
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
        template.add(&format!("{prefix}Listener"), "ElasticLoadBalancingV2::Listener", properties);
    }
    if let Some(zone) = &endpoint.hosted_zone {
        let record = json!({
            "HostedZoneId": zone,
            "Name": format!("{}.", endpoint.dns_name),
            "Type": "CNAME",
            "TTL": "300",
            "ResourceRecords": [attribute(&balancer, "DNSName")],
        });
        // Derive the ID from the record. Under a different ID, the same record would be created before the
        // old one is deleted, which Route 53 rejects.
        let digest = crate::store::hash(format!("{zone} {}", endpoint.dns_name).as_bytes());
        template.add(&format!("Record{}", &digest[..12]), "Route53::RecordSet", record);
    }
    template.output(prefix, attribute(&balancer, "DNSName"));
    if endpoint.is_classic { balancer } else { targets }
}

pub fn render<'a>(cluster: &'a Cluster, boots: &mut Vec<Boot>) -> Template<'a> {
    let controller = &cluster.controller;
    let stack = &cluster.stacks[2];
    let mut template = Template::new(format!("The control plane of {}", cluster.name), &stack.location);
    let statements = [
        Some(allow(
            &["secretsmanager:GetSecretValue", "secretsmanager:PutSecretValue"],
            secret_arn(cluster, names::JOIN),
        )),
        allow_key(cluster, "secretsmanager", &["kms:GenerateDataKey"]),
        Some(allow(&["ec2:DescribeInstances"], json!("*"))),
    ];
    add_role(&mut template, cluster, &stack.id, &names::KEYS, statements.into_iter().flatten());

    // Every node is configured with this load balancer's address, so its type never follows the endpoints.
    let nodes = ["Controller", "Worker"].map(|role| ("SourceSecurityGroupId", security_group(cluster, role)));
    let mut depends_on = vec![add_access(&mut template, cluster, "Internal", API_PORT, nodes.into())];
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

    let mut balancers = vec![reference(INTERNAL)];
    let mut targets = Vec::new();
    for endpoint in &cluster.endpoints {
        template.location = &endpoint.named.location;
        let prefix = names::endpoint(&endpoint.named.id);
        let sources = endpoint.sources.iter().map(|range| ("CidrIp", json!(range.to_string())));
        depends_on.push(add_access(&mut template, cluster, &prefix, 443, sources.collect()));
        let id = add_endpoint(&mut template, cluster, &prefix, endpoint);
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
            "TargetGroupARNs": Some(targets).filter(|targets| !targets.is_empty()),
        }),
    };
    add_group(&mut template, cluster, group)["DependsOn"] = json!(depends_on);
    boots.push(boot);
    template
}
