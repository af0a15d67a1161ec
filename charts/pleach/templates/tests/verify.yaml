{{/* Written by `cargo xtask chart` from crates/api. Do not edit. */}}
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    helm.sh/hook: test
  labels:
    app.kubernetes.io/name: pleach-verify
  name: pleach-verify
  namespace: hnc-system
spec:
  containers:
  - args: {{ concat (list "verify") (default (list) .Values.verifyFlags) | toJson }}
    image: {{ .Values.image | toJson }}
    name: verify
    resources:
      limits:
        memory: 512Mi
      requests:
        cpu: 50m
        memory: 32Mi
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
  restartPolicy: Never
  securityContext:
    runAsNonRoot: true
    seccompProfile:
      type: RuntimeDefault
  serviceAccountName: pleach
  terminationGracePeriodSeconds: 120
  {{- if .Values.imagePullSecrets }}
  imagePullSecrets: {{ .Values.imagePullSecrets | toJson }}
  {{- end }}
  {{- if .Values.nodeSelector }}
  nodeSelector: {{ .Values.nodeSelector | toJson }}
  {{- end }}
  {{- if .Values.tolerations }}
  tolerations: {{ .Values.tolerations | toJson }}
  {{- end }}
