# A cluster for `pleach cluster`, which is experimental. What is commented out shows a default or an example.

# The name of the root stack. Another name is another cluster.
clusterName: <name>
region: <region>
# Templates and boot files go here. The bucket must exist, in the same region.
s3URI: <bucket>
# Amazon Linux 2023. A change of either replaces every machine. The minor version cannot change later.
amiId: <ami>
kubernetesVersion: <version>
# An EC2 key pair, and the KMS key for the cluster's secrets and encrypted etcd volumes.
<key>
<kms>

# None of the ranges, and no subnet's name, zone or range, can change once the cluster exists.
# vpcCIDR: 10.0.0.0/16
# podCIDR: 10.2.0.0/16
# serviceCIDR: 10.3.0.0/24
subnets:
  - name: public-a
    availabilityZone: <zone>
    instanceCIDR: 10.0.0.0/24
  # A private subnet gets a NAT gateway, in its zone's first public subnet.
  # - name: private-a
  #   availabilityZone: <zone>
  #   instanceCIDR: 10.0.1.0/24
  #   private: true
# sshAccessAllowedSourceCIDRs: []

apiEndpoints:
  - name: default
    dnsName: <host>
    loadBalancer:
      <record>
      # type: classic # or network
      # apiAccessAllowedSourceCIDRs: [0.0.0.0/0]

# Each of these also takes instanceType (t2.medium), rootVolume, and subnets, such as [{name: private-a}].
controller:
  count: 1
etcd:
  # An odd number, which cannot change later. Use 3 for a cluster that matters.
  count: 1
  dataVolume: {size: 30, type: gp3, encrypted: true}
worker:
  nodePools:
    - name: general
      count: 2
      # nodeLabels: {example.com/workload: batch}
      # taints: [{key: example.com/workload, value: batch, effect: NoSchedule}]

# pleach:
#   image: registry.example.com/pleach:0.1.0 # installs pleach in the cluster
#   podSecurity: {enforce: baseline, audit: restricted, warn: restricted, exemptNamespaces: []}

# stackTags: {team: platform}

# To take over a stack from kube-aws before 0.11, and keep its VPC:
# cloudformation:
#   stackNameOverrides:
#     network: control-plane
#     controlPlane: masters
