# Applying this makes NetworkPolicies the only other kind that is inherited, for the whole cluster.
apiVersion: hnc.x-k8s.io/v1alpha2
kind: HNCConfiguration
metadata:
  name: config
spec:
  resources:
    - resource: networkpolicies
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: Namespace
metadata:
  name: store
  annotations:
    pleach.dev/parent: shop
---
apiVersion: v1
kind: Namespace
metadata:
  name: payments
  annotations:
    pleach.dev/parent: shop
---
apiVersion: v1
kind: Namespace
metadata:
  name: monitoring
