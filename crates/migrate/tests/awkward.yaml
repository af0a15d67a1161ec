# Objects with something to lose. Kubernetes 1.21 serves each in both versions, and so says what it means.
apiVersion: networking.k8s.io/v1beta1
kind: Ingress
metadata:
  name: assets
  namespace: default
  annotations:
    kubernetes.io/ingress.class: nginx
spec:
  backend:
    resource: {apiGroup: storage.example.com, kind: Bucket, name: static}
  rules:
    - http:
        paths:
          - backend: # first in its item
              servicePort: metrics
              # Above a field that moves.
              serviceName: "y"
            path: /metrics
          - path: /exact
            pathType: Exact
            backend: &web {serviceName: web, servicePort: 80}
    - host: other.example.com
      http:
        paths:
          - path: /
            backend: *web
---
apiVersion: policy/v1beta1
kind: PodDisruptionBudget
metadata: {name: empty, namespace: default}
spec:
  selector: {} # no pod
  maxUnavailable: 0
---
apiVersion: policy/v1beta1
kind: PodDisruptionBudget
metadata: {name: absent, namespace: default}
spec:
  maxUnavailable: 0
---
apiVersion: autoscaling/v2beta1
kind: HorizontalPodAutoscaler
metadata:
  name: every-source
  namespace: default
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 9
  metrics:
    - type: Object
      object:
        target: {apiVersion: v1, kind: Service, name: web}
        metricName: hits
        selector:
          matchLabels: {verb: GET}
        targetValue: 10k
    - type: Object
      object:
        metricName: hits-each
        target:
          kind: Service # by name
          name: web
        targetValue: "1"
        averageValue: "5"
    - type: External
      external:
        metricName: queue
        metricSelector:
          matchLabels:
            queue: jobs
        targetAverageValue: "30"
    - type: External
      external: {metricName: lag, targetValue: "3"}
---
apiVersion: discovery.k8s.io/v1beta1
kind: EndpointSlice
metadata: {name: zones, namespace: default}
addressType: FQDN
endpoints:
  - addresses: [a.example.com]
    topology:
      kubernetes.io/hostname: node-a # where it runs
      topology.kubernetes.io/zone: north
    nodeName: node-a
  - addresses: [b.example.com]
    topology: {topology.kubernetes.io/zone: south}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingWebhookConfiguration
metadata:
  name: with-no-rules
webhooks:
  - name: a.example.com
    clientConfig: {url: "https://127.0.0.1:1/"}
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
  - clientConfig:
      url: https://127.0.0.1:1/
    name: b.example.com
    sideEffects: None
    failurePolicy: Fail
    admissionReviewVersions: [v1]
---
apiVersion: apiextensions.k8s.io/v1beta1
kind: CustomResourceDefinition
metadata:
  name: lenients.awkward.example.com
spec:
  group: awkward.example.com
  names: {kind: Lenient, plural: lenients}
  version: v1
  versions:
    - {name: v1, served: true, storage: true}
    - name: v2
      served: true
      storage: false
  # Nothing is pruned.
  validation:
    openAPIV3Schema:
      type: object
      properties:
        metadata:
          type: object
        spec:
          type: object
          description: |
            Two lines, # and no comment.
            This is the second.
          properties:
            list:
              type: array
              items:
                type: object # of anything
                properties:
                  known: {type: string}
            map:
              type: object
              additionalProperties:
                type: object
---
apiVersion: apiextensions.k8s.io/v1beta1
kind: CustomResourceDefinition
metadata:
  name: bares.awkward.example.com
spec:
  group: awkward.example.com
  version: v1
  names: {kind: Bare, plural: bares}
