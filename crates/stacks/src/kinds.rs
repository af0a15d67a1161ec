//! CloudFormation's resource types, and the changes that replace a resource of each type.

pub(crate) const VPC: &str = "AWS::EC2::VPC";
pub(crate) const SUBNET: &str = "AWS::EC2::Subnet";
pub(crate) const INTERFACE: &str = "AWS::EC2::NetworkInterface";
pub(crate) const VOLUME: &str = "AWS::EC2::Volume";
pub(crate) const INGRESS: &str = "AWS::EC2::SecurityGroupIngress";
pub(crate) const NAT: &str = "AWS::EC2::NatGateway";
pub(crate) const GROUP: &str = "AWS::EC2::SecurityGroup";

/// Returns the properties whose change replaces a resource, always or conditionally. Only the types that
/// pleach renders are covered.
pub(crate) fn replacement_properties(kind: &str) -> &'static [&'static str] {
    match kind {
        VPC => {
            &["CidrBlock", "Ipv4IpamPoolId", "Ipv4NetmaskLength", "VpcEncryptionControl", "InstanceTenancy"]
        }
        SUBNET => &[
            "VpcId",
            "AvailabilityZone",
            "AvailabilityZoneId",
            "CidrBlock",
            "OutpostArn",
            "Ipv6Native",
            "Ipv4IpamPoolId",
            "Ipv6IpamPoolId",
            "Ipv4NetmaskLength",
            "Ipv6NetmaskLength",
            "Ipv6CidrBlock",
        ],
        INTERFACE => &[
            "SubnetId",
            "PrivateIpAddress",
            "InterfaceType",
            "PrivateIpAddresses",
            "EnablePrimaryIpv6",
            "ConnectionTrackingSpecification",
        ],
        VOLUME => &["AvailabilityZone", "Encrypted", "KmsKeyId", "SnapshotId"],
        NAT => &["SubnetId", "AllocationId"],
        GROUP => &["GroupDescription", "GroupName", "VpcId"],
        INGRESS => &["GroupId", "SourceSecurityGroupId", "CidrIp", "IpProtocol", "FromPort", "ToPort"],
        "AWS::EC2::RouteTable" => &["VpcId"],
        "AWS::EC2::Route" => &["RouteTableId", "DestinationCidrBlock"],
        "AWS::EC2::SubnetRouteTableAssociation" => &["SubnetId", "RouteTableId"],
        "AWS::EC2::EIPAssociation" => &["AllocationId", "NetworkInterfaceId"],
        "AWS::ElasticLoadBalancing::LoadBalancer" | "AWS::ElasticLoadBalancingV2::LoadBalancer" => {
            &["Scheme"]
        }
        "AWS::ElasticLoadBalancingV2::TargetGroup" => &["VpcId", "Protocol", "Port"],
        "AWS::Route53::RecordSet" => &["HostedZoneId", "Name"],
        _ => &[],
    }
}
