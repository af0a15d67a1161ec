# Karydia's level 3: each namespace talks only to itself.
# DNS stays open to the cluster's own servers, and not to any address. Apply one of the three levels.
apiVersion: pleach.dev/v1alpha1
kind: ClusterTenancyPolicy
metadata:
  name: karydia
spec:
  network:
    isolate: EachNamespace
    internet: Deny
  workloads:
    withholdTokens: DefaultAccount
    seccompProfile: {type: RuntimeDefault}
    runAsUser: 65534
    runAsGroup: 65534
    allowPrivilegeEscalation: false
