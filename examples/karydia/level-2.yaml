# Karydia's level 2: namespaces may talk to each other, but not to kube-system or anything outside the cluster.
# DNS stays open to the cluster's own servers, and not to any address. Apply one of the three levels.
apiVersion: pleach.dev/v1alpha1
kind: ClusterTenancyPolicy
metadata:
  name: karydia
spec:
  network:
    isolate: EachNamespace
    internet: Deny
    allowFrom:
      - from:
          - namespaceSelector:
              matchExpressions:
                - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
    allowTo:
      - to:
          - namespaceSelector:
              matchExpressions:
                - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
  workloads:
    withholdTokens: DefaultAccount
    seccompProfile: {type: RuntimeDefault}
    runAsUser: 65534
    runAsGroup: 65534
    allowPrivilegeEscalation: false
