//! The network stack, with kube-aws's logical IDs.
//!
//! Every resource that is free of charge is retained, so that anything else in the VPC keeps its routes and
//! security groups.

use serde_json::{Value, json};

use super::{Exports, existing, name_tag};
use crate::config::{Cluster, Subnet};
use crate::template::{Template, attribute, reference};

const ATTACHMENT: &str = "VPCGatewayAttachment";
const NODES: [&str; 2] = ["Controller", "Worker"];

/// The traffic allowed between any two nodes: Calico's VXLAN and Typha, and the kubelet.
const NODE_RULES: [(&str, &str, [u16; 2]); 3] =
    [("Vxlan", "udp", [4789; 2]), ("Typha", "tcp", [5473; 2]), ("Kubelet", "tcp", [10250; 2])];
/// The remaining rules, each as target, source, purpose and port range.
const OTHER_RULES: [(&str, &str, &str, [u16; 2]); 4] = [
    ("Controller", "Controller", "Api", [6443; 2]),
    ("Controller", "Worker", "Api", [6443; 2]),
    ("Etcd", "Controller", "Client", [2379; 2]),
    ("Etcd", "Etcd", "Peer", [2379, 2380]),
];

fn subnet_reference(subnet: &Subnet) -> Value {
    subnet.reused.as_ref().map_or_else(|| reference(&subnet.named.id), existing)
}

fn add_subnet(template: &mut Template, cluster: &Cluster, vpc: &Value, subnet: &Subnet) {
    let id = &subnet.named.id;
    let network = &cluster.network;
    let exports = Exports::Network.prefix(cluster);
    let properties = json!({
        "VpcId": vpc,
        "AvailabilityZone": subnet.zone,
        "CidrBlock": subnet.range.map(|range| range.to_string()),
        "MapPublicIpOnLaunch": !subnet.is_private,
        "Tags": name_tag(cluster, &subnet.named.name),
    });
    template.add_retained(id, "EC2::Subnet", properties);
    template.export(&exports, id, reference(id));
    let own_table = format!("{id}RouteTable");
    let table = subnet.route_table.as_ref().map_or_else(|| reference(&own_table), existing);
    template.add_retained(
        &format!("{own_table}Association"),
        "EC2::SubnetRouteTableAssociation",
        json!({"SubnetId": reference(id), "RouteTableId": table}),
    );
    if !subnet.is_routed_here() {
        return;
    }
    template.add_retained(&own_table, "EC2::RouteTable", json!({"VpcId": vpc}));
    template.export(&exports, &own_table, table.clone());
    let after_gateway = |resource: &mut Value| {
        if network.vpc.is_none() {
            resource["DependsOn"] = json!([ATTACHMENT]);
        }
    };
    let mut route = json!({"RouteTableId": table, "DestinationCidrBlock": "0.0.0.0/0"});
    if !subnet.is_private {
        route["GatewayId"] = network.gateway.as_ref().map_or_else(|| reference("InternetGateway"), existing);
        return after_gateway(template.add_retained(&format!("{id}RouteToInternet"), "EC2::Route", route));
    }
    let nat = format!("NatGateway{id}");
    let address = format!("NatGateway{id}EIP");
    if subnet.nat.is_none() {
        after_gateway(template.add(&address, "EC2::EIP", json!({"Domain": "vpc"})));
        template.add(
            &nat,
            "EC2::NatGateway",
            json!({
                "SubnetId": network.nat_subnet(subnet).map(subnet_reference),
                "AllocationId": attribute(&address, "AllocationId"),
            }),
        );
    }
    route["NatGatewayId"] = subnet.nat.as_ref().map_or_else(|| reference(&nat), existing);
    template.add(&format!("{id}RouteToNatGateway"), "EC2::Route", route);
}

fn add_groups(template: &mut Template, cluster: &Cluster, vpc: &Value) {
    let ssh = Vec::from_iter(cluster.network.ssh.iter().map(
        |range| json!({"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIp": range.to_string()}),
    ));
    let group = |role: &str| format!("SecurityGroup{role}");
    for role in ["Controller", "Worker", "Etcd"] {
        let properties = json!({
            "GroupDescription": reference("AWS::StackName"),
            "VpcId": vpc,
            "SecurityGroupIngress": Some(&ssh).filter(|rules| !rules.is_empty()),
        });
        template.add_retained(&group(role), "EC2::SecurityGroup", properties);
        template.export(
            &Exports::Network.prefix(cluster),
            &format!("{role}SecurityGroup"),
            reference(&group(role)),
        );
    }
    let pairs = NODES.into_iter().flat_map(|to| NODES.map(|from| (to, from)));
    let among = pairs.flat_map(|(to, from)| {
        NODE_RULES.map(|(purpose, protocol, ports)| (to, from, purpose, protocol, ports))
    });
    for (to, from, purpose, protocol, ports) in
        among.chain(OTHER_RULES.map(|(to, from, purpose, ports)| (to, from, purpose, "tcp", ports)))
    {
        let rule = json!({
            "GroupId": reference(&group(to)),
            "SourceSecurityGroupId": reference(&group(from)),
            "IpProtocol": protocol,
            "FromPort": ports[0],
            "ToPort": ports[1],
        });
        template.add(&format!("Allow{from}To{to}{purpose}"), "EC2::SecurityGroupIngress", rule);
    }
}

pub fn render(cluster: &Cluster) -> Template<'_> {
    let network = &cluster.network;
    let mut template = Template::new(format!("The network of {}", cluster.name), &cluster.size_locations[0]);
    let vpc = network.vpc.as_ref().map_or_else(|| reference("VPC"), existing);
    if network.vpc.is_none() {
        let properties = json!({
            "CidrBlock": network.range.to_string(),
            "EnableDnsHostnames": true,
            "EnableDnsSupport": true,
            "InstanceTenancy": "default",
            "Tags": name_tag(cluster, "vpc"),
        });
        template.add_retained("VPC", "EC2::VPC", properties);
        template.add_retained("InternetGateway", "EC2::InternetGateway", Value::Null);
        template.add_retained(
            ATTACHMENT,
            "EC2::VPCGatewayAttachment",
            json!({"InternetGatewayId": reference("InternetGateway"), "VpcId": vpc}),
        );
        template.export(&Exports::Network.prefix(cluster), "VPC", vpc.clone());
    }
    add_groups(&mut template, cluster, &vpc);
    for (index, subnet) in network.subnets.iter().enumerate() {
        // Skip a duplicate name, which was already reported when the subnets were read.
        if subnet.reused.is_none()
            && network.subnets[..index].iter().all(|earlier| earlier.named.id != subnet.named.id)
        {
            template.location = &subnet.named.location;
            add_subnet(&mut template, cluster, &vpc, subnet);
        }
    }
    template
}
