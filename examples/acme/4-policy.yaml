# No department runs privileged pods, and none can reach another, whatever its admins do.
apiVersion: pleach.dev/v1alpha1
kind: TenancyPolicy
metadata:
  name: company
  namespace: acme
spec:
  podSecurity:
    enforce: baseline
  network:
    isolate: EachChild
  workloads:
    withholdTokens: DefaultAccount
    seccompProfile: {type: RuntimeDefault}
  guardrails:
    images:
      allow: [registry.example.com, docker.io/library]
