{{/* Written by `cargo xtask chart` from crates/api. Do not edit. */}}
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: pleach
  name: hnc-webhook-service
  namespace: hnc-system
spec:
  ports:
  - name: webhooks
    port: 443
    targetPort: webhooks
  selector:
    app.kubernetes.io/name: pleach
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: pleach
  name: hnc-controller-manager-metrics-service
  namespace: hnc-system
spec:
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
  selector:
    app.kubernetes.io/name: pleach
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/name: pleach
  name: pleach
  namespace: hnc-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: pleach
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: pleach
  name: pleach
  namespace: hnc-system
spec:
  replicas: {{ int .Values.replicas | toJson }}
  selector:
    matchLabels:
      app.kubernetes.io/name: pleach
  strategy: {{ ternary (fromJson `{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1},"type":"RollingUpdate"}`) (fromJson `{"rollingUpdate":{"maxSurge":1,"maxUnavailable":0},"type":"RollingUpdate"}`) (not (not .Values.hostNetwork)) | toJson }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pleach
      {{- if .Values.podAnnotations }}
      annotations: {{ .Values.podAnnotations | toJson }}
      {{- end }}
    spec:
      containers:
      - args: {{ concat (list "manager" "--enable-leader-election" (print "--webhook-server-port=" (int (default 9443 .Values.webhookPort))) "--shutdown-delay=5s") (ternary (list) (list (print "--metrics-addr=:" (int (default 8080 .Values.metricsPort)))) (eq (int (default 8080 .Values.metricsPort)) 8080)) (ternary (list) (list (print "--health-probe-bind-address=:" (int (default 8081 .Values.probePort)))) (eq (int (default 8081 .Values.probePort)) 8081)) .Values.flags | toJson }}
        image: {{ .Values.image | toJson }}
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: probes
          periodSeconds: 10
          timeoutSeconds: 5
        name: manager
        ports:
        - containerPort: {{ (int (default 9443 .Values.webhookPort)) | toJson }}
          name: webhooks
        - containerPort: {{ (int (default 8080 .Values.metricsPort)) | toJson }}
          name: metrics
        - containerPort: {{ (int (default 8081 .Values.probePort)) | toJson }}
          name: probes
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: probes
          periodSeconds: 2
          timeoutSeconds: 5
        resources: {{ .Values.resources | toJson }}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
        {{- if lt (int (default 9443 .Values.webhookPort)) 1024 }}
        sysctls: {{ fromJsonArray `[{"name":"net.ipv4.ip_unprivileged_port_start","value":"0"}]` | toJson }}
        {{- end }}
      serviceAccountName: pleach
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: pleach
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: pleach
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      {{- if .Values.imagePullSecrets }}
      imagePullSecrets: {{ .Values.imagePullSecrets | toJson }}
      {{- end }}
      {{- if .Values.priorityClassName }}
      priorityClassName: {{ .Values.priorityClassName | toJson }}
      {{- end }}
      {{- if .Values.nodeSelector }}
      nodeSelector: {{ .Values.nodeSelector | toJson }}
      {{- end }}
      {{- if .Values.tolerations }}
      tolerations: {{ .Values.tolerations | toJson }}
      {{- end }}
      {{- if .Values.affinity }}
      affinity: {{ .Values.affinity | toJson }}
      {{- end }}
      {{- if .Values.hostNetwork }}
      hostNetwork: {{ true | toJson }}
      {{- end }}
      {{- if .Values.hostNetwork }}
      dnsPolicy: {{ "ClusterFirstWithHostNet" | toJson }}
      {{- end }}
