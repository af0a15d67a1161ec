# Every namespace below shop inherits this: each is open only to itself, and to Prometheus on one port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed, namespace: shop}
spec:
  podSelector: {}
  ingress:
    - from:
        - podSelector: {}
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
          podSelector:
            matchLabels: {app: prometheus}
      ports: [{port: 9102}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: public
  namespace: store
  annotations:
    pleach.dev/lint-ignore: widens-inherited
spec:
  podSelector:
    matchLabels: {app: web}
  ingress:
    - ports: [{port: main}]
---
# It has a mistake for `pleach net lint` to find: the cart was meant, and all of the store gets in.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: from-cart, namespace: payments}
spec:
  podSelector:
    matchLabels: {app: checkout}
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: store}
        - podSelector:
            matchLabels: {app: cart}
      ports: [{port: main}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: stay-in, namespace: payments}
spec:
  podSelector:
    matchLabels: {app: ledger}
  policyTypes: [Egress]
