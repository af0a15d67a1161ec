# Karydia's level 1: pods may not call kube-system, private addresses or a cloud's metadata address. All may come in.
# DNS stays open to the cluster's own servers, and not to any address. Apply one of the three levels.
apiVersion: pleach.dev/v1alpha1
kind: ClusterTenancyPolicy
metadata:
  name: karydia
spec:
  network:
    isolate: EachNamespace
    internet: Allow
    allowFrom:
      - {}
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
