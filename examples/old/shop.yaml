# Written for Kubernetes 1.15. `pleach migrate examples/old --to 1.34 --diff` shows the repair.
apiVersion: extensions/v1beta1
kind: DaemonSet
metadata:
  name: agent
  labels: {app: agent}
spec:
  template:
    metadata:
      labels: {app: agent}
    spec:
      containers:
        - {name: agent, image: example.com/agent:1}
---
apiVersion: extensions/v1beta1
kind: Ingress
metadata:
  name: shop
spec:
  backend:
    serviceName: web # the storefront
    servicePort: 80
