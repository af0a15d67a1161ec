{{/* Written by `cargo xtask chart` from crates/api. Do not edit. */}}
{{- $live := dict }}
{{- range (lookup "admissionregistration.k8s.io/v1" "ValidatingWebhookConfiguration" "" "hnc-validating-webhook-configuration").webhooks }}{{ $_ := set $live .name . }}{{ end }}
{{- if semverCompare ">=1.28-0" .Capabilities.KubeVersion.Version }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations: {{ ternary (fromJson `{"admissions.enforcer/disabled":"true","cert-manager.io/inject-ca-from":"hnc-system/pleach-serving"}`) (fromJson `{"admissions.enforcer/disabled":"true"}`) (not (not .Values.certManager.enabled)) | toJson }}
  labels:
    app.kubernetes.io/name: pleach
  name: hnc-mutating-webhook-configuration
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-namespace"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-namespace")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Ignore
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  name: restored.namespacelabel.hnc.x-k8s.io
  objectSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/included-namespace
      operator: Exists
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - namespaces
    scope: Cluster
  sideEffects: None
  timeoutSeconds: 3
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-namespace"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-namespace")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Ignore
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  name: namespacelabel.hnc.x-k8s.io
  objectSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/included-namespace
      operator: DoesNotExist
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - namespaces
    scope: Cluster
  sideEffects: None
  timeoutSeconds: 3
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-defaults"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-defaults")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  name: defaults.pleach.dev
  namespaceSelector:
    matchExpressions:
    - key: pleach.dev/workloads
      operator: Exists
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - hnc-system
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
    scope: Namespaced
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - pods/ephemeralcontainers
    scope: Namespaced
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-defaults"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-defaults")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  name: expiry.pleach.dev
  namespaceSelector:
    matchExpressions:
    - key: pleach.dev/tenancy
      operator: Exists
  rules:
  - apiGroups:
    - hnc.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    resources:
    - subnamespaceanchors
    scope: Namespaced
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-rancher-clusters"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-rancher-clusters")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  name: rancher.pleach.dev
  objectSelector:
    matchExpressions:
    - key: pleach.dev/pod-security
      operator: Exists
  rules:
  - apiGroups:
    - management.cattle.io
    apiVersions:
    - v3
    operations:
    - CREATE
    - UPDATE
    resources:
    - clusters
    scope: "*"
  - apiGroups:
    - provisioning.cattle.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - clusters
    scope: "*"
  sideEffects: NoneOnDryRun
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-treereviews"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-treereviews")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  name: treereviews.pleach.dev
  rules:
  - apiGroups:
    - pleach.dev
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    resources:
    - treereviews
    scope: Cluster
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-defaults"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-defaults")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  - expression: "request.operation == 'CREATE' ? has(object.spec) && has(object.spec.labels) : !has(object.metadata.finalizers) || !('hnc.x-k8s.io' in object.metadata.finalizers)"
    name: has-labels-or-lacks-the-finalizer
  name: metadata.subnamespaceanchors.hnc.x-k8s.io
  rules:
  - apiGroups:
    - hnc.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    resources:
    - subnamespaceanchors
    scope: Namespaced
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-defaults"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-defaults")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  name: borrowed.hrq.hnc.x-k8s.io
  rules:
  - apiGroups:
    - hnc.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    resources:
    - hierarchicalresourcequotas
    scope: Namespaced
  sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations: {{ ternary (fromJson `{"admissions.enforcer/disabled":"true","cert-manager.io/inject-ca-from":"hnc-system/pleach-serving"}`) (fromJson `{"admissions.enforcer/disabled":"true"}`) (not (not .Values.certManager.enabled)) | toJson }}
  labels:
    app.kubernetes.io/name: pleach
  name: hnc-validating-webhook-configuration
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-hnc-x-k8s-io-v1alpha2-hierarchyconfigurations"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-hnc-x-k8s-io-v1alpha2-hierarchyconfigurations")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  - expression: >-
      request.operation != 'DELETE' || request.userInfo.username !=
      'system:serviceaccount:kube-system:namespace-controller'
    name: not-emptying-a-namespace
  name: hierarchyconfigurations.hnc.x-k8s.io
  rules:
  - apiGroups:
    - hnc.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - hierarchyconfigurations
    scope: "*"
  sideEffects: NoneOnDryRun
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-hnc-x-k8s-io-v1alpha2-subnamespaceanchors"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-hnc-x-k8s-io-v1alpha2-subnamespaceanchors")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  - expression: >-
      request.operation != 'DELETE' || request.userInfo.username !=
      'system:serviceaccount:kube-system:namespace-controller'
    name: not-emptying-a-namespace
  name: subnamespaceanchors.hnc.x-k8s.io
  rules:
  - apiGroups:
    - hnc.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - subnamespaceanchors
    scope: "*"
  sideEffects: NoneOnDryRun
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-hnc-x-k8s-io-v1alpha2-hncconfigurations"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-hnc-x-k8s-io-v1alpha2-hncconfigurations")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  - expression: >-
      request.operation != 'DELETE' || request.userInfo.username !=
      'system:serviceaccount:kube-system:namespace-controller'
    name: not-emptying-a-namespace
  name: hncconfigurations.hnc.x-k8s.io
  rules:
  - apiGroups:
    - hnc.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - hncconfigurations
    scope: "*"
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-hnc-x-k8s-io-v1alpha2-hrq"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-hnc-x-k8s-io-v1alpha2-hrq")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  - expression: >-
      request.operation != 'DELETE' || request.userInfo.username !=
      'system:serviceaccount:kube-system:namespace-controller'
    name: not-emptying-a-namespace
  name: hrq.hnc.x-k8s.io
  rules:
  - apiGroups:
    - hnc.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    resources:
    - hierarchicalresourcequotas
    scope: "*"
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-v1-namespace"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-v1-namespace")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  - expression: "request.userInfo.username != 'system:serviceaccount:hnc-system:pleach' && (request.operation == 'DELETE' ? (!has(oldObject.metadata.deletionTimestamp) && ((has(oldObject.metadata.labels) && 'pleach.dev/has-children' in oldObject.metadata.labels) || (has(oldObject.metadata.labels) && 'pleach.dev/tenancy' in oldObject.metadata.labels) || (has(oldObject.metadata.annotations) && 'hnc.x-k8s.io/subnamespace-of' in oldObject.metadata.annotations))) : ((oldObject != null && (has(oldObject.metadata.labels) && 'pleach.dev/tenancy' in oldObject.metadata.labels) && (!has(object.metadata.labels) || object.metadata.labels != oldObject.metadata.labels)) || (object != null && has(object.metadata.labels) && object.metadata.labels.exists(k, (k.contains('hnc.x-k8s.io/') || k.startsWith('pleach.dev/')) && (oldObject == null || !has(oldObject.metadata.labels) || !(k in oldObject.metadata.labels) || oldObject.metadata.labels[k] != object.metadata.labels[k]))) || (oldObject != null && has(oldObject.metadata.labels) && oldObject.metadata.labels.exists(k, (k.contains('hnc.x-k8s.io/') || k.startsWith('pleach.dev/')) && (object == null || !has(object.metadata.labels) || !(k in object.metadata.labels) || object.metadata.labels[k] != oldObject.metadata.labels[k]))) || (object != null && has(object.metadata.annotations) && object.metadata.annotations.exists(k, (k.contains('hnc.x-k8s.io/') || k.startsWith('pleach.dev/')) && (oldObject == null || !has(oldObject.metadata.annotations) || !(k in oldObject.metadata.annotations) || oldObject.metadata.annotations[k] != object.metadata.annotations[k]))) || (oldObject != null && has(oldObject.metadata.annotations) && oldObject.metadata.annotations.exists(k, (k.contains('hnc.x-k8s.io/') || k.startsWith('pleach.dev/')) && (object == null || !has(object.metadata.annotations) || !(k in object.metadata.annotations) || object.metadata.annotations[k] != oldObject.metadata.annotations[k])))))"
    name: concerns-the-tree
  name: namespaces.hnc.x-k8s.io
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - namespaces
    scope: Cluster
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - namespaces/status
    - namespaces/finalize
    scope: "*"
  sideEffects: NoneOnDryRun
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-v1-namespace"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-v1-namespace")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  name: orphans.namespaces.hnc.x-k8s.io
  sideEffects: NoneOnDryRun
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-v1-namespace"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-v1-namespace")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  - expression: "!has(object.metadata.labels) || !has(oldObject.metadata.labels) || object.metadata.labels != oldObject.metadata.labels"
    name: changes-labels
  name: ancestors.namespaces.hnc.x-k8s.io
  objectSelector:
    matchExpressions:
    - key: pleach.dev/has-children
      operator: Exists
    - key: pleach.dev/tenancy
      operator: DoesNotExist
  sideEffects: NoneOnDryRun
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-objects"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-objects")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  - expression: >-
      request.operation != 'DELETE' || request.userInfo.username !=
      'system:serviceaccount:kube-system:namespace-controller'
    name: not-emptying-a-namespace
  name: objects.hnc.x-k8s.io
  namespaceSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/included-namespace
      operator: In
      values:
      - "true"
  objectSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/inherited-from
      operator: Exists
  rules: {{ dig "objects.hnc.x-k8s.io" "rules" (fromJsonArray `[{"apiGroups":["*"],"apiVersions":["*"],"operations":["CREATE","UPDATE","DELETE"],"resources":["*"],"scope":"Namespaced"}]`) $live | toJson }}
  sideEffects: None
  timeoutSeconds: 2
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-objects"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-objects")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  name: sources.objects.hnc.x-k8s.io
  namespaceSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/included-namespace
      operator: In
      values:
      - "true"
    - key: pleach.dev/has-children
      operator: Exists
  objectSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/inherited-from
      operator: DoesNotExist
  rules: {{ dig "sources.objects.hnc.x-k8s.io" "rules" (fromJsonArray `[{"apiGroups":["rbac.authorization.k8s.io"],"apiVersions":["*"],"operations":["CREATE","UPDATE"],"resources":["rolebindings"],"scope":"Namespaced"},{"apiGroups":["rbac.authorization.k8s.io"],"apiVersions":["*"],"operations":["CREATE","UPDATE"],"resources":["roles"],"scope":"Namespaced"}]`) $live | toJson }}
  sideEffects: None
  timeoutSeconds: 2
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-objects"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-objects")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  - expression: >-
      has(object.metadata.annotations) && object.metadata.annotations.exists(k,
      k.contains('.hnc.x-k8s.io/'))
    name: has-a-selector
  name: selectors.objects.hnc.x-k8s.io
  namespaceSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/included-namespace
      operator: In
      values:
      - "true"
    - key: pleach.dev/has-children
      operator: DoesNotExist
  objectSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/inherited-from
      operator: DoesNotExist
  rules: {{ dig "selectors.objects.hnc.x-k8s.io" "rules" (fromJsonArray `[{"apiGroups":["rbac.authorization.k8s.io"],"apiVersions":["*"],"operations":["CREATE","UPDATE"],"resources":["rolebindings"],"scope":"Namespaced"},{"apiGroups":["rbac.authorization.k8s.io"],"apiVersions":["*"],"operations":["CREATE","UPDATE"],"resources":["roles"],"scope":"Namespaced"}]`) $live | toJson }}
  sideEffects: None
  timeoutSeconds: 2
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-hnc-x-k8s-io-v1alpha2-resourcequotasstatus"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-hnc-x-k8s-io-v1alpha2-resourcequotasstatus")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: {{ ternary "Fail" "Ignore" .Values.strictQuotas | toJson }}
  matchConditions:
  - expression: request.userInfo.username == 'system:apiserver'
    name: is-a-charge
  name: resourcesquotasstatus.hnc.x-k8s.io
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - hnc-system
  objectSelector:
    matchLabels:
      hnc.x-k8s.io/hrq: "true"
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - resourcequotas/status
    scope: Namespaced
  sideEffects: NoneOnDryRun
  timeoutSeconds: 2
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-tenancypolicies"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-tenancypolicies")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  name: tenancypolicies.pleach.dev
  rules:
  - apiGroups:
    - pleach.dev
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    resources:
    - tenancypolicies
    scope: "*"
  - apiGroups:
    - pleach.dev
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    resources:
    - clustertenancypolicies
    scope: "*"
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-networkpolicies"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-networkpolicies")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  - expression: >-
      request.operation != 'DELETE' || request.userInfo.username !=
      'system:serviceaccount:kube-system:namespace-controller'
    name: not-emptying-a-namespace
  name: boundaries.pleach.dev
  objectSelector:
    matchExpressions:
    - key: pleach.dev/boundary
      operator: Exists
  rules:
  - apiGroups:
    - networking.k8s.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - networkpolicies
    scope: Namespaced
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-networkpolicies"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-networkpolicies")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  name: networkpolicies.pleach.dev
  namespaceSelector:
    matchExpressions:
    - key: pleach.dev/isolated
      operator: Exists
  objectSelector:
    matchExpressions:
    - key: pleach.dev/boundary
      operator: DoesNotExist
  rules:
  - apiGroups:
    - networking.k8s.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - networkpolicies
    scope: Namespaced
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-pods"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-pods")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:hnc-system:pleach'
    name: not-the-manager
  name: pods.pleach.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - hnc-system
    matchLabels:
      pleach.dev/workloads: required
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
    scope: Namespaced
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - pods/ephemeralcontainers
    scope: Namespaced
  sideEffects: None
{{- else }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations: {{ ternary (fromJson `{"admissions.enforcer/disabled":"true","cert-manager.io/inject-ca-from":"hnc-system/pleach-serving"}`) (fromJson `{"admissions.enforcer/disabled":"true"}`) (not (not .Values.certManager.enabled)) | toJson }}
  labels:
    app.kubernetes.io/name: pleach
  name: hnc-mutating-webhook-configuration
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-namespace"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-namespace")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Ignore
  name: restored.namespacelabel.hnc.x-k8s.io
  objectSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/included-namespace
      operator: Exists
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - namespaces
    scope: Cluster
  sideEffects: None
  timeoutSeconds: 3
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-namespace"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-namespace")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Ignore
  name: namespacelabel.hnc.x-k8s.io
  objectSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/included-namespace
      operator: DoesNotExist
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - namespaces
    scope: Cluster
  sideEffects: None
  timeoutSeconds: 3
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-defaults"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-defaults")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: defaults.pleach.dev
  namespaceSelector:
    matchExpressions:
    - key: pleach.dev/workloads
      operator: Exists
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - hnc-system
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
    scope: Namespaced
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - pods/ephemeralcontainers
    scope: Namespaced
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-defaults"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-defaults")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: expiry.pleach.dev
  namespaceSelector:
    matchExpressions:
    - key: pleach.dev/tenancy
      operator: Exists
  rules:
  - apiGroups:
    - hnc.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    resources:
    - subnamespaceanchors
    scope: Namespaced
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-rancher-clusters"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-rancher-clusters")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: rancher.pleach.dev
  objectSelector:
    matchExpressions:
    - key: pleach.dev/pod-security
      operator: Exists
  rules:
  - apiGroups:
    - management.cattle.io
    apiVersions:
    - v3
    operations:
    - CREATE
    - UPDATE
    resources:
    - clusters
    scope: "*"
  - apiGroups:
    - provisioning.cattle.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - clusters
    scope: "*"
  sideEffects: NoneOnDryRun
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-treereviews"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-treereviews")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: treereviews.pleach.dev
  rules:
  - apiGroups:
    - pleach.dev
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    resources:
    - treereviews
    scope: Cluster
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-defaults"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-defaults")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: metadata.subnamespaceanchors.hnc.x-k8s.io
  rules:
  - apiGroups:
    - hnc.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    resources:
    - subnamespaceanchors
    scope: Namespaced
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/mutate-defaults"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/mutate-defaults")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: borrowed.hrq.hnc.x-k8s.io
  rules:
  - apiGroups:
    - hnc.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    resources:
    - hierarchicalresourcequotas
    scope: Namespaced
  sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations: {{ ternary (fromJson `{"admissions.enforcer/disabled":"true","cert-manager.io/inject-ca-from":"hnc-system/pleach-serving"}`) (fromJson `{"admissions.enforcer/disabled":"true"}`) (not (not .Values.certManager.enabled)) | toJson }}
  labels:
    app.kubernetes.io/name: pleach
  name: hnc-validating-webhook-configuration
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-hnc-x-k8s-io-v1alpha2-hierarchyconfigurations"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-hnc-x-k8s-io-v1alpha2-hierarchyconfigurations")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: hierarchyconfigurations.hnc.x-k8s.io
  rules:
  - apiGroups:
    - hnc.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - hierarchyconfigurations
    scope: "*"
  sideEffects: NoneOnDryRun
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-hnc-x-k8s-io-v1alpha2-subnamespaceanchors"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-hnc-x-k8s-io-v1alpha2-subnamespaceanchors")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: subnamespaceanchors.hnc.x-k8s.io
  rules:
  - apiGroups:
    - hnc.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - subnamespaceanchors
    scope: "*"
  sideEffects: NoneOnDryRun
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-hnc-x-k8s-io-v1alpha2-hncconfigurations"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-hnc-x-k8s-io-v1alpha2-hncconfigurations")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: hncconfigurations.hnc.x-k8s.io
  rules:
  - apiGroups:
    - hnc.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - hncconfigurations
    scope: "*"
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-hnc-x-k8s-io-v1alpha2-hrq"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-hnc-x-k8s-io-v1alpha2-hrq")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: hrq.hnc.x-k8s.io
  rules:
  - apiGroups:
    - hnc.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    resources:
    - hierarchicalresourcequotas
    scope: "*"
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-v1-namespace"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-v1-namespace")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: namespaces.hnc.x-k8s.io
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - hnc-system
      - kube-node-lease
      - kube-public
      - kube-system
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - namespaces
    scope: Cluster
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - namespaces/status
    - namespaces/finalize
    scope: "*"
  sideEffects: NoneOnDryRun
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-v1-namespace"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-v1-namespace")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: orphans.namespaces.hnc.x-k8s.io
  sideEffects: NoneOnDryRun
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-v1-namespace"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-v1-namespace")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: ancestors.namespaces.hnc.x-k8s.io
  objectSelector:
    matchExpressions:
    - key: pleach.dev/has-children
      operator: Exists
    - key: pleach.dev/tenancy
      operator: DoesNotExist
  sideEffects: NoneOnDryRun
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-objects"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-objects")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: objects.hnc.x-k8s.io
  namespaceSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/included-namespace
      operator: In
      values:
      - "true"
  objectSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/inherited-from
      operator: Exists
  rules: {{ dig "objects.hnc.x-k8s.io" "rules" (fromJsonArray `[{"apiGroups":["*"],"apiVersions":["*"],"operations":["CREATE","UPDATE","DELETE"],"resources":["*"],"scope":"Namespaced"}]`) $live | toJson }}
  sideEffects: None
  timeoutSeconds: 2
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-objects"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-objects")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: sources.objects.hnc.x-k8s.io
  namespaceSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/included-namespace
      operator: In
      values:
      - "true"
    - key: pleach.dev/has-children
      operator: Exists
  objectSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/inherited-from
      operator: DoesNotExist
  rules: {{ dig "sources.objects.hnc.x-k8s.io" "rules" (fromJsonArray `[{"apiGroups":["rbac.authorization.k8s.io"],"apiVersions":["*"],"operations":["CREATE","UPDATE"],"resources":["rolebindings"],"scope":"Namespaced"},{"apiGroups":["rbac.authorization.k8s.io"],"apiVersions":["*"],"operations":["CREATE","UPDATE"],"resources":["roles"],"scope":"Namespaced"}]`) $live | toJson }}
  sideEffects: None
  timeoutSeconds: 2
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-objects"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-objects")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Ignore
  name: selectors.objects.hnc.x-k8s.io
  namespaceSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/included-namespace
      operator: In
      values:
      - "true"
    - key: pleach.dev/has-children
      operator: DoesNotExist
  objectSelector:
    matchExpressions:
    - key: hnc.x-k8s.io/inherited-from
      operator: DoesNotExist
  rules: {{ dig "selectors.objects.hnc.x-k8s.io" "rules" (fromJsonArray `[{"apiGroups":["rbac.authorization.k8s.io"],"apiVersions":["*"],"operations":["CREATE","UPDATE"],"resources":["rolebindings"],"scope":"Namespaced"},{"apiGroups":["rbac.authorization.k8s.io"],"apiVersions":["*"],"operations":["CREATE","UPDATE"],"resources":["roles"],"scope":"Namespaced"}]`) $live | toJson }}
  sideEffects: None
  timeoutSeconds: 2
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-hnc-x-k8s-io-v1alpha2-resourcequotasstatus"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-hnc-x-k8s-io-v1alpha2-resourcequotasstatus")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: {{ ternary "Fail" "Ignore" .Values.strictQuotas | toJson }}
  name: resourcesquotasstatus.hnc.x-k8s.io
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - hnc-system
  objectSelector:
    matchLabels:
      hnc.x-k8s.io/hrq: "true"
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - resourcequotas/status
    scope: Namespaced
  sideEffects: NoneOnDryRun
  timeoutSeconds: 2
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-tenancypolicies"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-tenancypolicies")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: tenancypolicies.pleach.dev
  rules:
  - apiGroups:
    - pleach.dev
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    resources:
    - tenancypolicies
    scope: "*"
  - apiGroups:
    - pleach.dev
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    resources:
    - clustertenancypolicies
    scope: "*"
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-networkpolicies"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-networkpolicies")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: boundaries.pleach.dev
  objectSelector:
    matchExpressions:
    - key: pleach.dev/boundary
      operator: Exists
  rules:
  - apiGroups:
    - networking.k8s.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - networkpolicies
    scope: Namespaced
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-networkpolicies"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-networkpolicies")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: networkpolicies.pleach.dev
  namespaceSelector:
    matchExpressions:
    - key: pleach.dev/isolated
      operator: Exists
  objectSelector:
    matchExpressions:
    - key: pleach.dev/boundary
      operator: DoesNotExist
  rules:
  - apiGroups:
    - networking.k8s.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - networkpolicies
    scope: Namespaced
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-pods"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-pods")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: pods.pleach.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - hnc-system
    matchLabels:
      pleach.dev/workloads: required
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
    scope: Namespaced
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - pods/ephemeralcontainers
    scope: Namespaced
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig: {{ ternary (fromJson `{"service":{"name":"hnc-webhook-service","namespace":"hnc-system","path":"/validate-v1-namespace"}}`) (dict "url" (print (trimSuffix "/" .Values.webhookUrl) "/validate-v1-namespace")) (empty .Values.webhookUrl) | toJson }}
  failurePolicy: Fail
  name: tenancy.namespaces.hnc.x-k8s.io
  objectSelector:
    matchExpressions:
    - key: pleach.dev/tenancy
      operator: Exists
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - namespaces
    - namespaces/status
    - namespaces/finalize
    scope: "*"
  sideEffects: NoneOnDryRun
{{- end }}
