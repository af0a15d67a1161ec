# Developers may work in engineering and in every team below it, today's and tomorrow's.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: developers
  namespace: engineering
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: edit
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: developers
---
# The whole company gets this, except for the contractors' branch.
apiVersion: v1
kind: Secret
metadata:
  name: registry
  namespace: acme
  annotations:
    propagate.hnc.x-k8s.io/treeSelect: "!contractors"
stringData:
  password: an-example
---
# Only finance and its teams get this one.
apiVersion: v1
kind: Secret
metadata:
  name: bank
  namespace: finance
stringData:
  token: an-example
---
# All of engineering shares one limit.
apiVersion: hnc.x-k8s.io/v1alpha2
kind: HierarchicalResourceQuota
metadata:
  name: budget
  namespace: engineering
spec:
  hard:
    secrets: "10"
