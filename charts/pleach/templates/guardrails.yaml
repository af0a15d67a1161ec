{{/* Written by `cargo xtask chart` from crates/api. Do not edit. */}}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicy",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "pods.enforce.pleach.dev"
  },
  "spec": {
    "failurePolicy": "Fail",
    "matchConditions": [],
    "matchConstraints": {
      "excludeResourceRules": [],
      "resourceRules": [
        {
          "apiGroups": [
            ""
          ],
          "apiVersions": [
            "v1"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "pods",
            "pods/ephemeralcontainers"
          ],
          "scope": "Namespaced"
        }
      ]
    },
    "validations": [
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.images' in variables.limits && (variables.limits['pleach.dev/enforce.images'] == '*' || size(variables.added0) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.images cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added0[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (images: ' + [variables.limits['pleach.dev/enforce.images'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.pull-policy' in variables.limits && (variables.limits['pleach.dev/enforce.pull-policy'] == '*' || size(variables.added1) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.pull-policy cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added1[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (pull-policy: ' + [variables.limits['pleach.dev/enforce.pull-policy'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.priority-classes' in variables.limits && (variables.limits['pleach.dev/enforce.priority-classes'] == '*' || size(variables.added2) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.priority-classes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added2[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (priority-classes: ' + [variables.limits['pleach.dev/enforce.priority-classes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.runtime-classes' in variables.limits && (variables.limits['pleach.dev/enforce.runtime-classes'] == '*' || size(variables.added3) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.runtime-classes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added3[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (runtime-classes: ' + [variables.limits['pleach.dev/enforce.runtime-classes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.node-pools' in variables.limits && (variables.limits['pleach.dev/enforce.node-pools'] == '*' || size(variables.added4) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.node-pools cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added4[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (node-pools: ' + [variables.limits['pleach.dev/enforce.node-pools'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.tolerations' in variables.limits && (variables.limits['pleach.dev/enforce.tolerations'] == '*' || size(variables.added5) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.tolerations cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added5[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (tolerations: ' + [variables.limits['pleach.dev/enforce.tolerations'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      }
    ],
    "variables": [
      {
        "expression": "oldObject != null && object.spec == oldObject.spec",
        "name": "exempt"
      },
      {
        "expression": "namespaceObject.metadata.?annotations.orValue({})",
        "name": "limits"
      },
      {
        "expression": "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]",
        "name": "objects"
      },
      {
        "expression": "variables.objects.map(o, o.spec)",
        "name": "states"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.images'].split(' ')",
        "name": "words0"
      },
      {
        "expression": "variables.states.map(o, dyn(((o.?initContainers.orValue([]) + o.?containers.orValue([]) + o.?ephemeralContainers.orValue([])).map(c, [string(c.?image.orValue('')), string(c.?imagePullPolicy.orValue('')), 'container ' + string(c.name)]) + o.?volumes.orValue([]).filter(v, has(v.image)).map(v, [string(v.image.?reference.orValue('')), string(v.image.?pullPolicy.orValue('')), 'volume ' + string(v.name)])).filter(u, !(u[0].matches(r'^(([a-zA-Z0-9]+((\\.|-+)[a-zA-Z0-9]+)*|\\[[a-fA-F0-9:]+\\])(:[0-9]+)?/)?[a-z0-9]+((\\.|__?|-+)[a-z0-9]+)*(/[a-z0-9]+((\\.|__?|-+)[a-z0-9]+)*)*(:[A-Za-z0-9_][A-Za-z0-9_.-]*)?(@[a-z0-9]+([-_+.][a-z0-9]+)*:[0-9a-fA-F]{32,})?$') && !u[0].matches(r'^(sha256:[0-9a-f]+|[0-9a-f]{12,64})$') && [u[0].split('@')[0]].map(n, n.lastIndexOf(':') > n.lastIndexOf('/') ? n.substring(0, n.lastIndexOf(':')) : n).map(n, !n.matches(r'^(localhost|[^/]*[.:A-Z][^/]*)/') ? 'docker.io/' + n : n.startsWith('index.docker.io/') ? n.substring(6) : n).map(n, (n.matches('^docker[.]io/[^/]+$') ? 'docker.io/library/' + n.substring(10) : n) + '/').exists(n, variables.words0.exists(e, n.startsWith(e + '/'))))).map(u, 'the image ' + u[0] + ' of ' + u[2])))",
        "name": "found0"
      },
      {
        "expression": "variables.found0[0].filter(f, size(variables.found0) == 1 || !(f in variables.found0[1]))",
        "name": "added0"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.pull-policy'].split(' ')",
        "name": "words1"
      },
      {
        "expression": "variables.states.map(o, dyn(((o.?initContainers.orValue([]) + o.?containers.orValue([]) + o.?ephemeralContainers.orValue([])).map(c, [string(c.?image.orValue('')), string(c.?imagePullPolicy.orValue('')), 'container ' + string(c.name)]) + o.?volumes.orValue([]).filter(v, has(v.image)).map(v, [string(v.image.?reference.orValue('')), string(v.image.?pullPolicy.orValue('')), 'volume ' + string(v.name)])).filter(u, u[1] != 'Always').map(u, 'the pull policy of ' + u[2] + '\\n' + u[0])))",
        "name": "found1"
      },
      {
        "expression": "variables.found1[0].filter(f, size(variables.found1) == 1 || !(f in variables.found1[1]))",
        "name": "added1"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.priority-classes'].split(' ')",
        "name": "words2"
      },
      {
        "expression": "variables.states.map(o, dyn([o.?priorityClassName.orValue('')].filter(n, n in ['\"\"', '(none)'] || !((n == '' ? '\"\"' : n) in variables.words2)).map(n, n == '' ? 'an object with no priority class' : 'the priority class ' + n)))",
        "name": "found2"
      },
      {
        "expression": "variables.found2[0].filter(f, size(variables.found2) == 1 || !(f in variables.found2[1]))",
        "name": "added2"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.runtime-classes'].split(' ')",
        "name": "words3"
      },
      {
        "expression": "variables.states.map(o, dyn([o.?runtimeClassName.orValue('')].filter(n, n in ['\"\"', '(none)'] || !((n == '' ? '\"\"' : n) in variables.words3)).map(n, n == '' ? 'an object with no runtime class' : 'the runtime class ' + n)))",
        "name": "found3"
      },
      {
        "expression": "variables.found3[0].filter(f, size(variables.found3) == 1 || !(f in variables.found3[1]))",
        "name": "added3"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.node-pools'].split(' ')",
        "name": "words4"
      },
      {
        "expression": "variables.states.map(o, dyn((variables.words4.exists(p, p.contains('=') && p.split(',').map(l, l.split('=')).all(l, o.?nodeSelector[?l[0]].orValue('=') == l[1])) ? [] : ['a nodeSelector that has no whole pool']) + (o.?nodeName.orValue('') == '' ? [] : ['a nodeName'])))",
        "name": "found4"
      },
      {
        "expression": "variables.found4[0].filter(f, size(variables.found4) == 1 || !(f in variables.found4[1]))",
        "name": "added4"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.tolerations'].split(' ')",
        "name": "words5"
      },
      {
        "expression": "variables.states.map(o, dyn(o.?tolerations.orValue([]).filter(t, [string(t.?key.orValue(''))].exists(k, !(k in variables.words5) && !(k in [\"node.kubernetes.io/not-ready\", \"node.kubernetes.io/unreachable\"]) && !(k.startsWith('node.kubernetes.io/') && request.userInfo.username in [\"system:serviceaccount:kube-system:daemon-set-controller\", \"system:kube-controller-manager\"] && variables.objects[0].metadata.?ownerReferences.orValue([]).exists(r, r.kind == 'DaemonSet')))).map(t, 'a toleration of ' + t.?key.orValue('every taint') + '\\n' + t.?operator.orValue('') + ' ' + t.?value.orValue('') + ' ' + t.?effect.orValue(''))))",
        "name": "found5"
      },
      {
        "expression": "variables.found5[0].filter(f, size(variables.found5) == 1 || !(f in variables.found5[1]))",
        "name": "added5"
      }
    ]
  }
}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "pods.enforce.pleach.dev"
  },
  "spec": {
    "matchResources": {
      "namespaceSelector": {
        "matchExpressions": [
          {
            "key": "pleach.dev/enforce.pods",
            "operator": "Exists"
          },
          {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": [
              "hnc-system"
            ]
          }
        ]
      }
    },
    "policyName": "pods.enforce.pleach.dev",
    "validationActions": [
      "Deny"
    ]
  }
}
{{- end }}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicy",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "pods.warn.pleach.dev"
  },
  "spec": {
    "failurePolicy": "Fail",
    "matchConditions": [],
    "matchConstraints": {
      "excludeResourceRules": [],
      "resourceRules": [
        {
          "apiGroups": [
            ""
          ],
          "apiVersions": [
            "v1"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "pods",
            "pods/ephemeralcontainers"
          ],
          "scope": "Namespaced"
        }
      ]
    },
    "validations": [
      {
        "expression": "variables.exempt || ('pleach.dev/warn.images' in variables.limits && (variables.limits['pleach.dev/warn.images'] == '*' || size(variables.added0) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.images cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added0[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (images: ' + [variables.limits['pleach.dev/warn.images'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.pull-policy' in variables.limits && (variables.limits['pleach.dev/warn.pull-policy'] == '*' || size(variables.added1) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.pull-policy cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added1[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (pull-policy: ' + [variables.limits['pleach.dev/warn.pull-policy'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.priority-classes' in variables.limits && (variables.limits['pleach.dev/warn.priority-classes'] == '*' || size(variables.added2) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.priority-classes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added2[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (priority-classes: ' + [variables.limits['pleach.dev/warn.priority-classes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.runtime-classes' in variables.limits && (variables.limits['pleach.dev/warn.runtime-classes'] == '*' || size(variables.added3) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.runtime-classes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added3[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (runtime-classes: ' + [variables.limits['pleach.dev/warn.runtime-classes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.node-pools' in variables.limits && (variables.limits['pleach.dev/warn.node-pools'] == '*' || size(variables.added4) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.node-pools cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added4[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (node-pools: ' + [variables.limits['pleach.dev/warn.node-pools'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.tolerations' in variables.limits && (variables.limits['pleach.dev/warn.tolerations'] == '*' || size(variables.added5) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.tolerations cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added5[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (tolerations: ' + [variables.limits['pleach.dev/warn.tolerations'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      }
    ],
    "variables": [
      {
        "expression": "oldObject != null && object.spec == oldObject.spec",
        "name": "exempt"
      },
      {
        "expression": "namespaceObject.metadata.?annotations.orValue({})",
        "name": "limits"
      },
      {
        "expression": "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]",
        "name": "objects"
      },
      {
        "expression": "variables.objects.map(o, o.spec)",
        "name": "states"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.images'].split(' ')",
        "name": "words0"
      },
      {
        "expression": "variables.states.map(o, dyn(((o.?initContainers.orValue([]) + o.?containers.orValue([]) + o.?ephemeralContainers.orValue([])).map(c, [string(c.?image.orValue('')), string(c.?imagePullPolicy.orValue('')), 'container ' + string(c.name)]) + o.?volumes.orValue([]).filter(v, has(v.image)).map(v, [string(v.image.?reference.orValue('')), string(v.image.?pullPolicy.orValue('')), 'volume ' + string(v.name)])).filter(u, !(u[0].matches(r'^(([a-zA-Z0-9]+((\\.|-+)[a-zA-Z0-9]+)*|\\[[a-fA-F0-9:]+\\])(:[0-9]+)?/)?[a-z0-9]+((\\.|__?|-+)[a-z0-9]+)*(/[a-z0-9]+((\\.|__?|-+)[a-z0-9]+)*)*(:[A-Za-z0-9_][A-Za-z0-9_.-]*)?(@[a-z0-9]+([-_+.][a-z0-9]+)*:[0-9a-fA-F]{32,})?$') && !u[0].matches(r'^(sha256:[0-9a-f]+|[0-9a-f]{12,64})$') && [u[0].split('@')[0]].map(n, n.lastIndexOf(':') > n.lastIndexOf('/') ? n.substring(0, n.lastIndexOf(':')) : n).map(n, !n.matches(r'^(localhost|[^/]*[.:A-Z][^/]*)/') ? 'docker.io/' + n : n.startsWith('index.docker.io/') ? n.substring(6) : n).map(n, (n.matches('^docker[.]io/[^/]+$') ? 'docker.io/library/' + n.substring(10) : n) + '/').exists(n, variables.words0.exists(e, n.startsWith(e + '/'))))).map(u, 'the image ' + u[0] + ' of ' + u[2])))",
        "name": "found0"
      },
      {
        "expression": "variables.found0[0].filter(f, size(variables.found0) == 1 || !(f in variables.found0[1]))",
        "name": "added0"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.pull-policy'].split(' ')",
        "name": "words1"
      },
      {
        "expression": "variables.states.map(o, dyn(((o.?initContainers.orValue([]) + o.?containers.orValue([]) + o.?ephemeralContainers.orValue([])).map(c, [string(c.?image.orValue('')), string(c.?imagePullPolicy.orValue('')), 'container ' + string(c.name)]) + o.?volumes.orValue([]).filter(v, has(v.image)).map(v, [string(v.image.?reference.orValue('')), string(v.image.?pullPolicy.orValue('')), 'volume ' + string(v.name)])).filter(u, u[1] != 'Always').map(u, 'the pull policy of ' + u[2] + '\\n' + u[0])))",
        "name": "found1"
      },
      {
        "expression": "variables.found1[0].filter(f, size(variables.found1) == 1 || !(f in variables.found1[1]))",
        "name": "added1"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.priority-classes'].split(' ')",
        "name": "words2"
      },
      {
        "expression": "variables.states.map(o, dyn([o.?priorityClassName.orValue('')].filter(n, n in ['\"\"', '(none)'] || !((n == '' ? '\"\"' : n) in variables.words2)).map(n, n == '' ? 'an object with no priority class' : 'the priority class ' + n)))",
        "name": "found2"
      },
      {
        "expression": "variables.found2[0].filter(f, size(variables.found2) == 1 || !(f in variables.found2[1]))",
        "name": "added2"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.runtime-classes'].split(' ')",
        "name": "words3"
      },
      {
        "expression": "variables.states.map(o, dyn([o.?runtimeClassName.orValue('')].filter(n, n in ['\"\"', '(none)'] || !((n == '' ? '\"\"' : n) in variables.words3)).map(n, n == '' ? 'an object with no runtime class' : 'the runtime class ' + n)))",
        "name": "found3"
      },
      {
        "expression": "variables.found3[0].filter(f, size(variables.found3) == 1 || !(f in variables.found3[1]))",
        "name": "added3"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.node-pools'].split(' ')",
        "name": "words4"
      },
      {
        "expression": "variables.states.map(o, dyn((variables.words4.exists(p, p.contains('=') && p.split(',').map(l, l.split('=')).all(l, o.?nodeSelector[?l[0]].orValue('=') == l[1])) ? [] : ['a nodeSelector that has no whole pool']) + (o.?nodeName.orValue('') == '' ? [] : ['a nodeName'])))",
        "name": "found4"
      },
      {
        "expression": "variables.found4[0].filter(f, size(variables.found4) == 1 || !(f in variables.found4[1]))",
        "name": "added4"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.tolerations'].split(' ')",
        "name": "words5"
      },
      {
        "expression": "variables.states.map(o, dyn(o.?tolerations.orValue([]).filter(t, [string(t.?key.orValue(''))].exists(k, !(k in variables.words5) && !(k in [\"node.kubernetes.io/not-ready\", \"node.kubernetes.io/unreachable\"]) && !(k.startsWith('node.kubernetes.io/') && request.userInfo.username in [\"system:serviceaccount:kube-system:daemon-set-controller\", \"system:kube-controller-manager\"] && variables.objects[0].metadata.?ownerReferences.orValue([]).exists(r, r.kind == 'DaemonSet')))).map(t, 'a toleration of ' + t.?key.orValue('every taint') + '\\n' + t.?operator.orValue('') + ' ' + t.?value.orValue('') + ' ' + t.?effect.orValue(''))))",
        "name": "found5"
      },
      {
        "expression": "variables.found5[0].filter(f, size(variables.found5) == 1 || !(f in variables.found5[1]))",
        "name": "added5"
      }
    ]
  }
}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "pods.warn.pleach.dev"
  },
  "spec": {
    "matchResources": {
      "namespaceSelector": {
        "matchExpressions": [
          {
            "key": "pleach.dev/warn.pods",
            "operator": "Exists"
          },
          {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": [
              "hnc-system"
            ]
          }
        ]
      }
    },
    "policyName": "pods.warn.pleach.dev",
    "validationActions": [
      "Warn"
    ]
  }
}
{{- end }}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicy",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "templates.enforce.pleach.dev"
  },
  "spec": {
    "failurePolicy": "Fail",
    "matchConditions": [],
    "matchConstraints": {
      "excludeResourceRules": [],
      "resourceRules": [
        {
          "apiGroups": [
            "apps"
          ],
          "apiVersions": [
            "*"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "deployments",
            "statefulsets",
            "daemonsets",
            "replicasets"
          ],
          "scope": "Namespaced"
        },
        {
          "apiGroups": [
            "batch"
          ],
          "apiVersions": [
            "*"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "jobs",
            "cronjobs"
          ],
          "scope": "Namespaced"
        },
        {
          "apiGroups": [
            ""
          ],
          "apiVersions": [
            "v1"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "replicationcontrollers"
          ],
          "scope": "Namespaced"
        }
      ]
    },
    "validations": [
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.images' in variables.limits && (variables.limits['pleach.dev/enforce.images'] == '*' || size(variables.added0) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.images cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added0[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (images: ' + [variables.limits['pleach.dev/enforce.images'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.priority-classes' in variables.limits && (variables.limits['pleach.dev/enforce.priority-classes'] == '*' || size(variables.added1) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.priority-classes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added1[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (priority-classes: ' + [variables.limits['pleach.dev/enforce.priority-classes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.runtime-classes' in variables.limits && (variables.limits['pleach.dev/enforce.runtime-classes'] == '*' || size(variables.added2) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.runtime-classes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added2[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (runtime-classes: ' + [variables.limits['pleach.dev/enforce.runtime-classes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.node-pools' in variables.limits && (variables.limits['pleach.dev/enforce.node-pools'] == '*' || size(variables.added3) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.node-pools cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added3[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (node-pools: ' + [variables.limits['pleach.dev/enforce.node-pools'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.tolerations' in variables.limits && (variables.limits['pleach.dev/enforce.tolerations'] == '*' || size(variables.added4) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.tolerations cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added4[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (tolerations: ' + [variables.limits['pleach.dev/enforce.tolerations'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      }
    ],
    "variables": [
      {
        "expression": "has(object.metadata.ownerReferences) && request.resource.resource in ['replicasets', 'jobs']",
        "name": "exempt"
      },
      {
        "expression": "namespaceObject.metadata.?annotations.orValue({})",
        "name": "limits"
      },
      {
        "expression": "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]",
        "name": "objects"
      },
      {
        "expression": "variables.objects.map(o, o.spec.?jobTemplate.spec.orValue(o.spec).?template.spec.orValue({}))",
        "name": "states"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.images'].split(' ')",
        "name": "words0"
      },
      {
        "expression": "variables.states.map(o, dyn(((o.?initContainers.orValue([]) + o.?containers.orValue([]) + o.?ephemeralContainers.orValue([])).map(c, [string(c.?image.orValue('')), string(c.?imagePullPolicy.orValue('')), 'container ' + string(c.name)]) + o.?volumes.orValue([]).filter(v, has(v.image)).map(v, [string(v.image.?reference.orValue('')), string(v.image.?pullPolicy.orValue('')), 'volume ' + string(v.name)])).filter(u, !(u[0].matches(r'^(([a-zA-Z0-9]+((\\.|-+)[a-zA-Z0-9]+)*|\\[[a-fA-F0-9:]+\\])(:[0-9]+)?/)?[a-z0-9]+((\\.|__?|-+)[a-z0-9]+)*(/[a-z0-9]+((\\.|__?|-+)[a-z0-9]+)*)*(:[A-Za-z0-9_][A-Za-z0-9_.-]*)?(@[a-z0-9]+([-_+.][a-z0-9]+)*:[0-9a-fA-F]{32,})?$') && !u[0].matches(r'^(sha256:[0-9a-f]+|[0-9a-f]{12,64})$') && [u[0].split('@')[0]].map(n, n.lastIndexOf(':') > n.lastIndexOf('/') ? n.substring(0, n.lastIndexOf(':')) : n).map(n, !n.matches(r'^(localhost|[^/]*[.:A-Z][^/]*)/') ? 'docker.io/' + n : n.startsWith('index.docker.io/') ? n.substring(6) : n).map(n, (n.matches('^docker[.]io/[^/]+$') ? 'docker.io/library/' + n.substring(10) : n) + '/').exists(n, variables.words0.exists(e, n.startsWith(e + '/'))))).map(u, 'the image ' + u[0] + ' of ' + u[2])))",
        "name": "found0"
      },
      {
        "expression": "variables.found0[0].filter(f, size(variables.found0) == 1 || !(f in variables.found0[1]))",
        "name": "added0"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.priority-classes'].split(' ')",
        "name": "words1"
      },
      {
        "expression": "variables.states.map(o, dyn([o.?priorityClassName.orValue('')].filter(n, n != '').filter(n, n in ['\"\"', '(none)'] || !((n == '' ? '\"\"' : n) in variables.words1)).map(n, n == '' ? 'an object with no priority class' : 'the priority class ' + n)))",
        "name": "found1"
      },
      {
        "expression": "variables.found1[0].filter(f, size(variables.found1) == 1 || !(f in variables.found1[1]))",
        "name": "added1"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.runtime-classes'].split(' ')",
        "name": "words2"
      },
      {
        "expression": "variables.states.map(o, dyn([o.?runtimeClassName.orValue('')].filter(n, n != '').filter(n, n in ['\"\"', '(none)'] || !((n == '' ? '\"\"' : n) in variables.words2)).map(n, n == '' ? 'an object with no runtime class' : 'the runtime class ' + n)))",
        "name": "found2"
      },
      {
        "expression": "variables.found2[0].filter(f, size(variables.found2) == 1 || !(f in variables.found2[1]))",
        "name": "added2"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.node-pools'].split(' ')",
        "name": "words3"
      },
      {
        "expression": "variables.states.map(o, dyn((variables.words3.exists(p, p.contains('=') && p.split(',').map(l, l.split('=')).all(l, o.?nodeSelector[?l[0]].orValue(l[1]) == l[1])) ? [] : ['a nodeSelector that has no whole pool']) + (o.?nodeName.orValue('') == '' ? [] : ['a nodeName'])))",
        "name": "found3"
      },
      {
        "expression": "variables.found3[0].filter(f, size(variables.found3) == 1 || !(f in variables.found3[1]))",
        "name": "added3"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.tolerations'].split(' ')",
        "name": "words4"
      },
      {
        "expression": "variables.states.map(o, dyn(o.?tolerations.orValue([]).filter(t, [string(t.?key.orValue(''))].exists(k, !(k in variables.words4) && !(k in [\"node.kubernetes.io/not-ready\", \"node.kubernetes.io/unreachable\"]) && !(k.startsWith('node.kubernetes.io/') && request.userInfo.username in [\"system:serviceaccount:kube-system:daemon-set-controller\", \"system:kube-controller-manager\"] && variables.objects[0].metadata.?ownerReferences.orValue([]).exists(r, r.kind == 'DaemonSet')))).map(t, 'a toleration of ' + t.?key.orValue('every taint') + '\\n' + t.?operator.orValue('') + ' ' + t.?value.orValue('') + ' ' + t.?effect.orValue(''))))",
        "name": "found4"
      },
      {
        "expression": "variables.found4[0].filter(f, size(variables.found4) == 1 || !(f in variables.found4[1]))",
        "name": "added4"
      }
    ]
  }
}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "templates.enforce.pleach.dev"
  },
  "spec": {
    "matchResources": {
      "namespaceSelector": {
        "matchExpressions": [
          {
            "key": "pleach.dev/enforce.templates",
            "operator": "Exists"
          },
          {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": [
              "hnc-system"
            ]
          }
        ]
      }
    },
    "policyName": "templates.enforce.pleach.dev",
    "validationActions": [
      "Warn"
    ]
  }
}
{{- end }}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicy",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "templates.warn.pleach.dev"
  },
  "spec": {
    "failurePolicy": "Fail",
    "matchConditions": [],
    "matchConstraints": {
      "excludeResourceRules": [],
      "resourceRules": [
        {
          "apiGroups": [
            "apps"
          ],
          "apiVersions": [
            "*"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "deployments",
            "statefulsets",
            "daemonsets",
            "replicasets"
          ],
          "scope": "Namespaced"
        },
        {
          "apiGroups": [
            "batch"
          ],
          "apiVersions": [
            "*"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "jobs",
            "cronjobs"
          ],
          "scope": "Namespaced"
        },
        {
          "apiGroups": [
            ""
          ],
          "apiVersions": [
            "v1"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "replicationcontrollers"
          ],
          "scope": "Namespaced"
        }
      ]
    },
    "validations": [
      {
        "expression": "variables.exempt || ('pleach.dev/warn.images' in variables.limits && (variables.limits['pleach.dev/warn.images'] == '*' || size(variables.added0) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.images cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added0[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (images: ' + [variables.limits['pleach.dev/warn.images'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.priority-classes' in variables.limits && (variables.limits['pleach.dev/warn.priority-classes'] == '*' || size(variables.added1) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.priority-classes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added1[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (priority-classes: ' + [variables.limits['pleach.dev/warn.priority-classes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.runtime-classes' in variables.limits && (variables.limits['pleach.dev/warn.runtime-classes'] == '*' || size(variables.added2) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.runtime-classes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added2[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (runtime-classes: ' + [variables.limits['pleach.dev/warn.runtime-classes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.node-pools' in variables.limits && (variables.limits['pleach.dev/warn.node-pools'] == '*' || size(variables.added3) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.node-pools cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added3[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (node-pools: ' + [variables.limits['pleach.dev/warn.node-pools'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.tolerations' in variables.limits && (variables.limits['pleach.dev/warn.tolerations'] == '*' || size(variables.added4) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.tolerations cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added4[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (tolerations: ' + [variables.limits['pleach.dev/warn.tolerations'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      }
    ],
    "variables": [
      {
        "expression": "has(object.metadata.ownerReferences) && request.resource.resource in ['replicasets', 'jobs']",
        "name": "exempt"
      },
      {
        "expression": "namespaceObject.metadata.?annotations.orValue({})",
        "name": "limits"
      },
      {
        "expression": "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]",
        "name": "objects"
      },
      {
        "expression": "variables.objects.map(o, o.spec.?jobTemplate.spec.orValue(o.spec).?template.spec.orValue({}))",
        "name": "states"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.images'].split(' ')",
        "name": "words0"
      },
      {
        "expression": "variables.states.map(o, dyn(((o.?initContainers.orValue([]) + o.?containers.orValue([]) + o.?ephemeralContainers.orValue([])).map(c, [string(c.?image.orValue('')), string(c.?imagePullPolicy.orValue('')), 'container ' + string(c.name)]) + o.?volumes.orValue([]).filter(v, has(v.image)).map(v, [string(v.image.?reference.orValue('')), string(v.image.?pullPolicy.orValue('')), 'volume ' + string(v.name)])).filter(u, !(u[0].matches(r'^(([a-zA-Z0-9]+((\\.|-+)[a-zA-Z0-9]+)*|\\[[a-fA-F0-9:]+\\])(:[0-9]+)?/)?[a-z0-9]+((\\.|__?|-+)[a-z0-9]+)*(/[a-z0-9]+((\\.|__?|-+)[a-z0-9]+)*)*(:[A-Za-z0-9_][A-Za-z0-9_.-]*)?(@[a-z0-9]+([-_+.][a-z0-9]+)*:[0-9a-fA-F]{32,})?$') && !u[0].matches(r'^(sha256:[0-9a-f]+|[0-9a-f]{12,64})$') && [u[0].split('@')[0]].map(n, n.lastIndexOf(':') > n.lastIndexOf('/') ? n.substring(0, n.lastIndexOf(':')) : n).map(n, !n.matches(r'^(localhost|[^/]*[.:A-Z][^/]*)/') ? 'docker.io/' + n : n.startsWith('index.docker.io/') ? n.substring(6) : n).map(n, (n.matches('^docker[.]io/[^/]+$') ? 'docker.io/library/' + n.substring(10) : n) + '/').exists(n, variables.words0.exists(e, n.startsWith(e + '/'))))).map(u, 'the image ' + u[0] + ' of ' + u[2])))",
        "name": "found0"
      },
      {
        "expression": "variables.found0[0].filter(f, size(variables.found0) == 1 || !(f in variables.found0[1]))",
        "name": "added0"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.priority-classes'].split(' ')",
        "name": "words1"
      },
      {
        "expression": "variables.states.map(o, dyn([o.?priorityClassName.orValue('')].filter(n, n != '').filter(n, n in ['\"\"', '(none)'] || !((n == '' ? '\"\"' : n) in variables.words1)).map(n, n == '' ? 'an object with no priority class' : 'the priority class ' + n)))",
        "name": "found1"
      },
      {
        "expression": "variables.found1[0].filter(f, size(variables.found1) == 1 || !(f in variables.found1[1]))",
        "name": "added1"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.runtime-classes'].split(' ')",
        "name": "words2"
      },
      {
        "expression": "variables.states.map(o, dyn([o.?runtimeClassName.orValue('')].filter(n, n != '').filter(n, n in ['\"\"', '(none)'] || !((n == '' ? '\"\"' : n) in variables.words2)).map(n, n == '' ? 'an object with no runtime class' : 'the runtime class ' + n)))",
        "name": "found2"
      },
      {
        "expression": "variables.found2[0].filter(f, size(variables.found2) == 1 || !(f in variables.found2[1]))",
        "name": "added2"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.node-pools'].split(' ')",
        "name": "words3"
      },
      {
        "expression": "variables.states.map(o, dyn((variables.words3.exists(p, p.contains('=') && p.split(',').map(l, l.split('=')).all(l, o.?nodeSelector[?l[0]].orValue(l[1]) == l[1])) ? [] : ['a nodeSelector that has no whole pool']) + (o.?nodeName.orValue('') == '' ? [] : ['a nodeName'])))",
        "name": "found3"
      },
      {
        "expression": "variables.found3[0].filter(f, size(variables.found3) == 1 || !(f in variables.found3[1]))",
        "name": "added3"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.tolerations'].split(' ')",
        "name": "words4"
      },
      {
        "expression": "variables.states.map(o, dyn(o.?tolerations.orValue([]).filter(t, [string(t.?key.orValue(''))].exists(k, !(k in variables.words4) && !(k in [\"node.kubernetes.io/not-ready\", \"node.kubernetes.io/unreachable\"]) && !(k.startsWith('node.kubernetes.io/') && request.userInfo.username in [\"system:serviceaccount:kube-system:daemon-set-controller\", \"system:kube-controller-manager\"] && variables.objects[0].metadata.?ownerReferences.orValue([]).exists(r, r.kind == 'DaemonSet')))).map(t, 'a toleration of ' + t.?key.orValue('every taint') + '\\n' + t.?operator.orValue('') + ' ' + t.?value.orValue('') + ' ' + t.?effect.orValue(''))))",
        "name": "found4"
      },
      {
        "expression": "variables.found4[0].filter(f, size(variables.found4) == 1 || !(f in variables.found4[1]))",
        "name": "added4"
      }
    ]
  }
}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "templates.warn.pleach.dev"
  },
  "spec": {
    "matchResources": {
      "namespaceSelector": {
        "matchExpressions": [
          {
            "key": "pleach.dev/warn.templates",
            "operator": "Exists"
          },
          {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": [
              "hnc-system"
            ]
          }
        ]
      }
    },
    "policyName": "templates.warn.pleach.dev",
    "validationActions": [
      "Warn"
    ]
  }
}
{{- end }}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicy",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "routes.enforce.pleach.dev"
  },
  "spec": {
    "failurePolicy": "Fail",
    "matchConditions": [],
    "matchConstraints": {
      "excludeResourceRules": [],
      "resourceRules": [
        {
          "apiGroups": [
            "networking.k8s.io"
          ],
          "apiVersions": [
            "*"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "ingresses"
          ],
          "scope": "Namespaced"
        },
        {
          "apiGroups": [
            "gateway.networking.k8s.io"
          ],
          "apiVersions": [
            "*"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "httproutes",
            "grpcroutes",
            "tlsroutes",
            "gateways",
            "listenersets"
          ],
          "scope": "Namespaced"
        },
        {
          "apiGroups": [
            "gateway.networking.x-k8s.io"
          ],
          "apiVersions": [
            "*"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "xlistenersets"
          ],
          "scope": "Namespaced"
        },
        {
          "apiGroups": [
            "route.openshift.io"
          ],
          "apiVersions": [
            "*"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "routes"
          ],
          "scope": "Namespaced"
        }
      ]
    },
    "validations": [
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.hostnames' in variables.limits && (variables.limits['pleach.dev/enforce.hostnames'] == '*' || size(variables.added0) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.hostnames cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added0[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (hostnames: ' + [variables.limits['pleach.dev/enforce.hostnames'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.ingress-classes' in variables.limits && (variables.limits['pleach.dev/enforce.ingress-classes'] == '*' || size(variables.added1) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.ingress-classes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added1[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (ingress-classes: ' + [variables.limits['pleach.dev/enforce.ingress-classes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.gateway-classes' in variables.limits && (variables.limits['pleach.dev/enforce.gateway-classes'] == '*' || size(variables.added2) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.gateway-classes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added2[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (gateway-classes: ' + [variables.limits['pleach.dev/enforce.gateway-classes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      }
    ],
    "variables": [
      {
        "expression": "false",
        "name": "exempt"
      },
      {
        "expression": "namespaceObject.metadata.?annotations.orValue({})",
        "name": "limits"
      },
      {
        "expression": "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]",
        "name": "objects"
      },
      {
        "expression": "variables.objects",
        "name": "states"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.hostnames'].split(' ')",
        "name": "words0"
      },
      {
        "expression": "variables.states.map(o, dyn((request.resource.resource == 'ingresses' ? o.?spec.?rules.orValue([]).map(r, r.?host.orValue('')) + o.?spec.?tls.orValue([]).filter(t, size(t.?hosts.orValue([])) > 0).map(t, t.hosts.join(' ')).join(' ').split(' ').filter(h, h != '') + (o.?spec.?defaultBackend.hasValue() ? [''] : []) : request.resource.resource == 'routes' ? [string(o.?spec.?host.orValue(''))].map(h, o.?spec.?wildcardPolicy.orValue('') == 'Subdomain' && h.contains('.') ? '*' + h.substring(h.indexOf('.')) : h) : request.resource.resource.endsWith('routes') ? (size(o.?spec.?hostnames.orValue([])) > 0 ? o.spec.hostnames : ['']) : o.?spec.?listeners.orValue([]).filter(l, !(l.?protocol.orValue('') in ['TCP', 'UDP'])).map(l, l.?hostname.orValue(''))).filter(h, !variables.words0.exists(e, e == h || (e.startsWith('*') && h.endsWith(e.substring(1))))).map(h, h == '' ? 'a rule without a host' : 'the host ' + h)))",
        "name": "found0"
      },
      {
        "expression": "variables.found0[0].filter(f, size(variables.found0) == 1 || !(f in variables.found0[1]))",
        "name": "added0"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.ingress-classes'].split(' ')",
        "name": "words1"
      },
      {
        "expression": "variables.states.map(o, dyn(request.resource.resource != 'ingresses' ? [] : [[o.metadata.?annotations[?'kubernetes.io/ingress.class'], o.?spec.?ingressClassName].filter(n, n.hasValue()).map(n, n.value())].map(named, size(named) > 0 ? named : [''])[0].filter(n, n in ['\"\"', '(none)'] || !((n == '' ? '\"\"' : n) in variables.words1)).map(n, n == '' ? 'an object with no ingress class' : 'the ingress class ' + n)))",
        "name": "found1"
      },
      {
        "expression": "variables.found1[0].filter(f, size(variables.found1) == 1 || !(f in variables.found1[1]))",
        "name": "added1"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.gateway-classes'].split(' ')",
        "name": "words2"
      },
      {
        "expression": "variables.states.map(o, dyn(request.resource.resource != 'gateways' ? [] : [o.?spec.?gatewayClassName.orValue('')].filter(n, n in ['\"\"', '(none)'] || !((n == '' ? '\"\"' : n) in variables.words2)).map(n, n == '' ? 'an object with no gateway class' : 'the gateway class ' + n)))",
        "name": "found2"
      },
      {
        "expression": "variables.found2[0].filter(f, size(variables.found2) == 1 || !(f in variables.found2[1]))",
        "name": "added2"
      }
    ]
  }
}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "routes.enforce.pleach.dev"
  },
  "spec": {
    "matchResources": {
      "namespaceSelector": {
        "matchExpressions": [
          {
            "key": "pleach.dev/enforce.routes",
            "operator": "Exists"
          },
          {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": [
              "hnc-system"
            ]
          }
        ]
      }
    },
    "policyName": "routes.enforce.pleach.dev",
    "validationActions": [
      "Deny"
    ]
  }
}
{{- end }}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicy",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "routes.warn.pleach.dev"
  },
  "spec": {
    "failurePolicy": "Fail",
    "matchConditions": [],
    "matchConstraints": {
      "excludeResourceRules": [],
      "resourceRules": [
        {
          "apiGroups": [
            "networking.k8s.io"
          ],
          "apiVersions": [
            "*"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "ingresses"
          ],
          "scope": "Namespaced"
        },
        {
          "apiGroups": [
            "gateway.networking.k8s.io"
          ],
          "apiVersions": [
            "*"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "httproutes",
            "grpcroutes",
            "tlsroutes",
            "gateways",
            "listenersets"
          ],
          "scope": "Namespaced"
        },
        {
          "apiGroups": [
            "gateway.networking.x-k8s.io"
          ],
          "apiVersions": [
            "*"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "xlistenersets"
          ],
          "scope": "Namespaced"
        },
        {
          "apiGroups": [
            "route.openshift.io"
          ],
          "apiVersions": [
            "*"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "routes"
          ],
          "scope": "Namespaced"
        }
      ]
    },
    "validations": [
      {
        "expression": "variables.exempt || ('pleach.dev/warn.hostnames' in variables.limits && (variables.limits['pleach.dev/warn.hostnames'] == '*' || size(variables.added0) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.hostnames cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added0[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (hostnames: ' + [variables.limits['pleach.dev/warn.hostnames'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.ingress-classes' in variables.limits && (variables.limits['pleach.dev/warn.ingress-classes'] == '*' || size(variables.added1) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.ingress-classes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added1[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (ingress-classes: ' + [variables.limits['pleach.dev/warn.ingress-classes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.gateway-classes' in variables.limits && (variables.limits['pleach.dev/warn.gateway-classes'] == '*' || size(variables.added2) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.gateway-classes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added2[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (gateway-classes: ' + [variables.limits['pleach.dev/warn.gateway-classes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      }
    ],
    "variables": [
      {
        "expression": "false",
        "name": "exempt"
      },
      {
        "expression": "namespaceObject.metadata.?annotations.orValue({})",
        "name": "limits"
      },
      {
        "expression": "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]",
        "name": "objects"
      },
      {
        "expression": "variables.objects",
        "name": "states"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.hostnames'].split(' ')",
        "name": "words0"
      },
      {
        "expression": "variables.states.map(o, dyn((request.resource.resource == 'ingresses' ? o.?spec.?rules.orValue([]).map(r, r.?host.orValue('')) + o.?spec.?tls.orValue([]).filter(t, size(t.?hosts.orValue([])) > 0).map(t, t.hosts.join(' ')).join(' ').split(' ').filter(h, h != '') + (o.?spec.?defaultBackend.hasValue() ? [''] : []) : request.resource.resource == 'routes' ? [string(o.?spec.?host.orValue(''))].map(h, o.?spec.?wildcardPolicy.orValue('') == 'Subdomain' && h.contains('.') ? '*' + h.substring(h.indexOf('.')) : h) : request.resource.resource.endsWith('routes') ? (size(o.?spec.?hostnames.orValue([])) > 0 ? o.spec.hostnames : ['']) : o.?spec.?listeners.orValue([]).filter(l, !(l.?protocol.orValue('') in ['TCP', 'UDP'])).map(l, l.?hostname.orValue(''))).filter(h, !variables.words0.exists(e, e == h || (e.startsWith('*') && h.endsWith(e.substring(1))))).map(h, h == '' ? 'a rule without a host' : 'the host ' + h)))",
        "name": "found0"
      },
      {
        "expression": "variables.found0[0].filter(f, size(variables.found0) == 1 || !(f in variables.found0[1]))",
        "name": "added0"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.ingress-classes'].split(' ')",
        "name": "words1"
      },
      {
        "expression": "variables.states.map(o, dyn(request.resource.resource != 'ingresses' ? [] : [[o.metadata.?annotations[?'kubernetes.io/ingress.class'], o.?spec.?ingressClassName].filter(n, n.hasValue()).map(n, n.value())].map(named, size(named) > 0 ? named : [''])[0].filter(n, n in ['\"\"', '(none)'] || !((n == '' ? '\"\"' : n) in variables.words1)).map(n, n == '' ? 'an object with no ingress class' : 'the ingress class ' + n)))",
        "name": "found1"
      },
      {
        "expression": "variables.found1[0].filter(f, size(variables.found1) == 1 || !(f in variables.found1[1]))",
        "name": "added1"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.gateway-classes'].split(' ')",
        "name": "words2"
      },
      {
        "expression": "variables.states.map(o, dyn(request.resource.resource != 'gateways' ? [] : [o.?spec.?gatewayClassName.orValue('')].filter(n, n in ['\"\"', '(none)'] || !((n == '' ? '\"\"' : n) in variables.words2)).map(n, n == '' ? 'an object with no gateway class' : 'the gateway class ' + n)))",
        "name": "found2"
      },
      {
        "expression": "variables.found2[0].filter(f, size(variables.found2) == 1 || !(f in variables.found2[1]))",
        "name": "added2"
      }
    ]
  }
}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "routes.warn.pleach.dev"
  },
  "spec": {
    "matchResources": {
      "namespaceSelector": {
        "matchExpressions": [
          {
            "key": "pleach.dev/warn.routes",
            "operator": "Exists"
          },
          {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": [
              "hnc-system"
            ]
          }
        ]
      }
    },
    "policyName": "routes.warn.pleach.dev",
    "validationActions": [
      "Warn"
    ]
  }
}
{{- end }}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicy",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "claims.enforce.pleach.dev"
  },
  "spec": {
    "failurePolicy": "Fail",
    "matchConditions": [],
    "matchConstraints": {
      "excludeResourceRules": [],
      "resourceRules": [
        {
          "apiGroups": [
            ""
          ],
          "apiVersions": [
            "v1"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "persistentvolumeclaims"
          ],
          "scope": "Namespaced"
        }
      ]
    },
    "validations": [
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.storage-classes' in variables.limits && (variables.limits['pleach.dev/enforce.storage-classes'] == '*' || size(variables.added0) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.storage-classes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added0[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (storage-classes: ' + [variables.limits['pleach.dev/enforce.storage-classes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.pre-bound-volumes' in variables.limits && (variables.limits['pleach.dev/enforce.pre-bound-volumes'] == '*' || size(variables.added1) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.pre-bound-volumes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added1[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (pre-bound-volumes: ' + [variables.limits['pleach.dev/enforce.pre-bound-volumes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      }
    ],
    "variables": [
      {
        "expression": "false",
        "name": "exempt"
      },
      {
        "expression": "namespaceObject.metadata.?annotations.orValue({})",
        "name": "limits"
      },
      {
        "expression": "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]",
        "name": "objects"
      },
      {
        "expression": "variables.objects",
        "name": "states"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.storage-classes'].split(' ')",
        "name": "words0"
      },
      {
        "expression": "variables.states.map(o, dyn([[o.metadata.?annotations[?'volume.beta.kubernetes.io/storage-class'], o.?spec.?storageClassName].filter(n, n.hasValue()).map(n, n.value())].map(named, size(named) > 0 ? named : [''])[0].filter(n, n in ['\"\"', '(none)'] || !((n == '' ? '\"\"' : n) in variables.words0)).map(n, n == '' ? 'an object with no storage class' : 'the storage class ' + n)))",
        "name": "found0"
      },
      {
        "expression": "variables.found0[0].filter(f, size(variables.found0) == 1 || !(f in variables.found0[1]))",
        "name": "added0"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.pre-bound-volumes'].split(' ')",
        "name": "words1"
      },
      {
        "expression": "variables.states.map(o, dyn((o.spec.?volumeName.orValue('') == '' || (request.operation == 'UPDATE' && request.userInfo.username in [\"system:serviceaccount:kube-system:persistent-volume-binder\", \"system:kube-controller-manager\"]) ? [] : ['the volumeName ' + string(o.spec.volumeName)]) + (has(o.spec.selector) ? ['a selector of volumes'] : []) + [string(o.spec.?dataSourceRef.orValue({})[?'namespace'].orValue(''))].filter(n, n != '').map(n, 'a data source in the namespace ' + n)))",
        "name": "found1"
      },
      {
        "expression": "variables.found1[0].filter(f, size(variables.found1) == 1 || !(f in variables.found1[1]))",
        "name": "added1"
      }
    ]
  }
}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "claims.enforce.pleach.dev"
  },
  "spec": {
    "matchResources": {
      "namespaceSelector": {
        "matchExpressions": [
          {
            "key": "pleach.dev/enforce.claims",
            "operator": "Exists"
          },
          {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": [
              "hnc-system"
            ]
          }
        ]
      }
    },
    "policyName": "claims.enforce.pleach.dev",
    "validationActions": [
      "Deny"
    ]
  }
}
{{- end }}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicy",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "claims.warn.pleach.dev"
  },
  "spec": {
    "failurePolicy": "Fail",
    "matchConditions": [],
    "matchConstraints": {
      "excludeResourceRules": [],
      "resourceRules": [
        {
          "apiGroups": [
            ""
          ],
          "apiVersions": [
            "v1"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "persistentvolumeclaims"
          ],
          "scope": "Namespaced"
        }
      ]
    },
    "validations": [
      {
        "expression": "variables.exempt || ('pleach.dev/warn.storage-classes' in variables.limits && (variables.limits['pleach.dev/warn.storage-classes'] == '*' || size(variables.added0) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.storage-classes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added0[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (storage-classes: ' + [variables.limits['pleach.dev/warn.storage-classes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.pre-bound-volumes' in variables.limits && (variables.limits['pleach.dev/warn.pre-bound-volumes'] == '*' || size(variables.added1) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.pre-bound-volumes cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added1[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (pre-bound-volumes: ' + [variables.limits['pleach.dev/warn.pre-bound-volumes'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      }
    ],
    "variables": [
      {
        "expression": "false",
        "name": "exempt"
      },
      {
        "expression": "namespaceObject.metadata.?annotations.orValue({})",
        "name": "limits"
      },
      {
        "expression": "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]",
        "name": "objects"
      },
      {
        "expression": "variables.objects",
        "name": "states"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.storage-classes'].split(' ')",
        "name": "words0"
      },
      {
        "expression": "variables.states.map(o, dyn([[o.metadata.?annotations[?'volume.beta.kubernetes.io/storage-class'], o.?spec.?storageClassName].filter(n, n.hasValue()).map(n, n.value())].map(named, size(named) > 0 ? named : [''])[0].filter(n, n in ['\"\"', '(none)'] || !((n == '' ? '\"\"' : n) in variables.words0)).map(n, n == '' ? 'an object with no storage class' : 'the storage class ' + n)))",
        "name": "found0"
      },
      {
        "expression": "variables.found0[0].filter(f, size(variables.found0) == 1 || !(f in variables.found0[1]))",
        "name": "added0"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.pre-bound-volumes'].split(' ')",
        "name": "words1"
      },
      {
        "expression": "variables.states.map(o, dyn((o.spec.?volumeName.orValue('') == '' || (request.operation == 'UPDATE' && request.userInfo.username in [\"system:serviceaccount:kube-system:persistent-volume-binder\", \"system:kube-controller-manager\"]) ? [] : ['the volumeName ' + string(o.spec.volumeName)]) + (has(o.spec.selector) ? ['a selector of volumes'] : []) + [string(o.spec.?dataSourceRef.orValue({})[?'namespace'].orValue(''))].filter(n, n != '').map(n, 'a data source in the namespace ' + n)))",
        "name": "found1"
      },
      {
        "expression": "variables.found1[0].filter(f, size(variables.found1) == 1 || !(f in variables.found1[1]))",
        "name": "added1"
      }
    ]
  }
}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "claims.warn.pleach.dev"
  },
  "spec": {
    "matchResources": {
      "namespaceSelector": {
        "matchExpressions": [
          {
            "key": "pleach.dev/warn.claims",
            "operator": "Exists"
          },
          {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": [
              "hnc-system"
            ]
          }
        ]
      }
    },
    "policyName": "claims.warn.pleach.dev",
    "validationActions": [
      "Warn"
    ]
  }
}
{{- end }}
{{- if semverCompare ">=1.31-0" .Capabilities.KubeVersion.Version }}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicy",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "services.enforce.pleach.dev"
  },
  "spec": {
    "failurePolicy": "Fail",
    "matchConditions": [],
    "matchConstraints": {
      "excludeResourceRules": [],
      "resourceRules": [
        {
          "apiGroups": [
            ""
          ],
          "apiVersions": [
            "v1"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "services"
          ],
          "scope": "Namespaced"
        }
      ]
    },
    "validations": [
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.service-types' in variables.limits && (variables.limits['pleach.dev/enforce.service-types'] == '*' || size(variables.added0) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.service-types cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added0[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (service-types: ' + [variables.limits['pleach.dev/enforce.service-types'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.external-ips' in variables.limits && (variables.limits['pleach.dev/enforce.external-ips'] == '*' || size(variables.added1) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.external-ips cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added1[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (external-ips: ' + [variables.limits['pleach.dev/enforce.external-ips'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      }
    ],
    "variables": [
      {
        "expression": "false",
        "name": "exempt"
      },
      {
        "expression": "namespaceObject.metadata.?annotations.orValue({})",
        "name": "limits"
      },
      {
        "expression": "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]",
        "name": "objects"
      },
      {
        "expression": "variables.objects",
        "name": "states"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.service-types'].split(' ')",
        "name": "words0"
      },
      {
        "expression": "variables.states.map(o, dyn((o.spec.type in variables.words0 ? [] : ['the Service type ' + string(o.spec.type)]) + ('NodePort' in variables.words0 ? [] : (o.spec.type == 'LoadBalancer' && o.spec.?allocateLoadBalancerNodePorts.orValue(true) ? ['a load balancer without allocateLoadBalancerNodePorts: false'] : []) + o.spec.?ports.orValue([]).filter(p, p.?nodePort.orValue(0) != 0).map(p, 'the node port ' + string(p.nodePort)))))",
        "name": "found0"
      },
      {
        "expression": "variables.found0[0].filter(f, size(variables.found0) == 1 || !(f in variables.found0[1]))",
        "name": "added0"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.external-ips'].split(' ')",
        "name": "words1"
      },
      {
        "expression": "variables.states.map(o, dyn(o.spec.?externalIPs.orValue([]).filter(a, !(isIP(a) && variables.words1.exists(r, isCIDR(r) && cidr(r).containsIP(string(a))))).map(a, 'the external address ' + a)))",
        "name": "found1"
      },
      {
        "expression": "variables.found1[0].filter(f, size(variables.found1) == 1 || !(f in variables.found1[1]))",
        "name": "added1"
      }
    ]
  }
}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "services.enforce.pleach.dev"
  },
  "spec": {
    "matchResources": {
      "namespaceSelector": {
        "matchExpressions": [
          {
            "key": "pleach.dev/enforce.services",
            "operator": "Exists"
          },
          {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": [
              "hnc-system"
            ]
          }
        ]
      }
    },
    "policyName": "services.enforce.pleach.dev",
    "validationActions": [
      "Deny"
    ]
  }
}
{{- end }}
{{- if semverCompare ">=1.31-0" .Capabilities.KubeVersion.Version }}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicy",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "services.warn.pleach.dev"
  },
  "spec": {
    "failurePolicy": "Fail",
    "matchConditions": [],
    "matchConstraints": {
      "excludeResourceRules": [],
      "resourceRules": [
        {
          "apiGroups": [
            ""
          ],
          "apiVersions": [
            "v1"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "services"
          ],
          "scope": "Namespaced"
        }
      ]
    },
    "validations": [
      {
        "expression": "variables.exempt || ('pleach.dev/warn.service-types' in variables.limits && (variables.limits['pleach.dev/warn.service-types'] == '*' || size(variables.added0) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.service-types cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added0[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (service-types: ' + [variables.limits['pleach.dev/warn.service-types'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.external-ips' in variables.limits && (variables.limits['pleach.dev/warn.external-ips'] == '*' || size(variables.added1) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.external-ips cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added1[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (external-ips: ' + [variables.limits['pleach.dev/warn.external-ips'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      }
    ],
    "variables": [
      {
        "expression": "false",
        "name": "exempt"
      },
      {
        "expression": "namespaceObject.metadata.?annotations.orValue({})",
        "name": "limits"
      },
      {
        "expression": "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]",
        "name": "objects"
      },
      {
        "expression": "variables.objects",
        "name": "states"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.service-types'].split(' ')",
        "name": "words0"
      },
      {
        "expression": "variables.states.map(o, dyn((o.spec.type in variables.words0 ? [] : ['the Service type ' + string(o.spec.type)]) + ('NodePort' in variables.words0 ? [] : (o.spec.type == 'LoadBalancer' && o.spec.?allocateLoadBalancerNodePorts.orValue(true) ? ['a load balancer without allocateLoadBalancerNodePorts: false'] : []) + o.spec.?ports.orValue([]).filter(p, p.?nodePort.orValue(0) != 0).map(p, 'the node port ' + string(p.nodePort)))))",
        "name": "found0"
      },
      {
        "expression": "variables.found0[0].filter(f, size(variables.found0) == 1 || !(f in variables.found0[1]))",
        "name": "added0"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.external-ips'].split(' ')",
        "name": "words1"
      },
      {
        "expression": "variables.states.map(o, dyn(o.spec.?externalIPs.orValue([]).filter(a, !(isIP(a) && variables.words1.exists(r, isCIDR(r) && cidr(r).containsIP(string(a))))).map(a, 'the external address ' + a)))",
        "name": "found1"
      },
      {
        "expression": "variables.found1[0].filter(f, size(variables.found1) == 1 || !(f in variables.found1[1]))",
        "name": "added1"
      }
    ]
  }
}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "services.warn.pleach.dev"
  },
  "spec": {
    "matchResources": {
      "namespaceSelector": {
        "matchExpressions": [
          {
            "key": "pleach.dev/warn.services",
            "operator": "Exists"
          },
          {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": [
              "hnc-system"
            ]
          }
        ]
      }
    },
    "policyName": "services.warn.pleach.dev",
    "validationActions": [
      "Warn"
    ]
  }
}
{{- end }}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicy",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "metadata.enforce.pleach.dev"
  },
  "spec": {
    "failurePolicy": "Fail",
    "matchConditions": [],
    "matchConstraints": {
      "excludeResourceRules": [],
      "resourceRules": [
        {
          "apiGroups": [
            "*"
          ],
          "apiVersions": [
            "*"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "*",
            "*/status"
          ],
          "scope": "Namespaced"
        }
      ]
    },
    "validations": [
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.forbidden-labels' in variables.limits && (variables.limits['pleach.dev/enforce.forbidden-labels'] == '*' || size(variables.added0) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.forbidden-labels cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added0[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (forbidden-labels: ' + [variables.limits['pleach.dev/enforce.forbidden-labels'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.forbidden-annotations' in variables.limits && (variables.limits['pleach.dev/enforce.forbidden-annotations'] == '*' || size(variables.added1) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.forbidden-annotations cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added1[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (forbidden-annotations: ' + [variables.limits['pleach.dev/enforce.forbidden-annotations'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.required-labels' in variables.limits && (variables.limits['pleach.dev/enforce.required-labels'] == '*' || size(variables.added2) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.required-labels cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added2[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (required-labels: ' + [variables.limits['pleach.dev/enforce.required-labels'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      }
    ],
    "variables": [
      {
        "expression": "(oldObject != null && object.metadata.?labels == oldObject.metadata.?labels && object.metadata.?annotations.orValue({}).all(k, oldObject.metadata.?annotations[?k] == optional.of(object.metadata.annotations[k]))) || (request.userInfo.username == 'system:serviceaccount:hnc-system:pleach' && !(object.metadata.?labels[?'hnc.x-k8s.io/inherited-from'].hasValue() && request.resource.group in ['', 'apps', 'batch', 'networking.k8s.io', 'gateway.networking.k8s.io', 'route.openshift.io'] && !(request.resource.resource in ['networkpolicies', 'resourcequotas', 'limitranges'])))",
        "name": "exempt"
      },
      {
        "expression": "namespaceObject.metadata.?annotations.orValue({})",
        "name": "limits"
      },
      {
        "expression": "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]",
        "name": "objects"
      },
      {
        "expression": "variables.objects",
        "name": "states"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.forbidden-labels'].split(' ')",
        "name": "words0"
      },
      {
        "expression": "variables.states.map(o, dyn([variables.words0.map(w, w.split(':')).filter(w, w[0].split(',').exists(k, k == request.kind.kind || (k == '*' && !(request.kind.kind in [\"TenancyPolicy\", \"HierarchyConfiguration\", \"SubnamespaceAnchor\", \"Namespace\", \"Event\", \"Lease\", \"Binding\", \"LocalSubjectAccessReview\"])))).map(w, w[1])].map(keys, o.metadata.?labels.orValue({}).filter(k, keys.exists(p, p.endsWith('*') ? k.startsWith(p.substring(0, size(p) - 1)) : k == p) && !k.matches('^((kubernetes|k8s)[.]io/.*|(kubectl|deployment|batch|apps|statefulset|controller|pv|volume|volume[.]beta|endpoints|endpointslice|topology)[.]kubernetes[.]io/.*|([^/]*[.])?(hnc[.]x-k8s[.]io|pleach[.]dev)/.*|app[.]kubernetes[.]io/managed-by|service[.]kubernetes[.]io/headless|deprecated[.]daemonset[.]template[.]generation|pod-template-(hash|generation)|controller-(revision-hash|uid)|job-name)$')).map(k, 'the label ' + k + '\\n' + o.metadata.labels[k]))[0]))",
        "name": "found0"
      },
      {
        "expression": "variables.found0[0].filter(f, size(variables.found0) == 1 || !(f in variables.found0[1]))",
        "name": "added0"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.forbidden-annotations'].split(' ')",
        "name": "words1"
      },
      {
        "expression": "variables.states.map(o, dyn([variables.words1.map(w, w.split(':')).filter(w, w[0].split(',').exists(k, k == request.kind.kind || (k == '*' && !(request.kind.kind in [\"TenancyPolicy\", \"HierarchyConfiguration\", \"SubnamespaceAnchor\", \"Namespace\", \"Event\", \"Lease\", \"Binding\", \"LocalSubjectAccessReview\"])))).map(w, w[1])].map(keys, o.metadata.?annotations.orValue({}).filter(k, keys.exists(p, p.endsWith('*') ? k.startsWith(p.substring(0, size(p) - 1)) : k == p) && !k.matches('^((kubernetes|k8s)[.]io/.*|(kubectl|deployment|batch|apps|statefulset|controller|pv|volume|volume[.]beta|endpoints|endpointslice|topology)[.]kubernetes[.]io/.*|([^/]*[.])?(hnc[.]x-k8s[.]io|pleach[.]dev)/.*|app[.]kubernetes[.]io/managed-by|service[.]kubernetes[.]io/headless|deprecated[.]daemonset[.]template[.]generation|pod-template-(hash|generation)|controller-(revision-hash|uid)|job-name)$')).map(k, 'the annotation ' + k + '\\n' + o.metadata.annotations[k]))[0]))",
        "name": "found1"
      },
      {
        "expression": "variables.found1[0].filter(f, size(variables.found1) == 1 || !(f in variables.found1[1]))",
        "name": "added1"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.required-labels'].split(' ')",
        "name": "words2"
      },
      {
        "expression": "variables.states.map(o, dyn((request.userInfo.username in ['system:kube-controller-manager', 'system:kube-scheduler', 'system:apiserver'] || request.userInfo.username.startsWith('system:serviceaccount:kube-system:') || request.userInfo.username.startsWith('system:node:')) && !(request.kind.kind in [\"Pod\", \"PersistentVolumeClaim\", \"Job\", \"ReplicaSet\"]) ? [] : variables.words2.map(w, w.split(':')).filter(w, w[0].split(',').exists(k, k == request.kind.kind || (k == '*' && !(request.kind.kind in [\"TenancyPolicy\", \"HierarchyConfiguration\", \"SubnamespaceAnchor\", \"Namespace\", \"Event\", \"Lease\", \"Binding\", \"LocalSubjectAccessReview\"])))).map(w, w[1]).filter(k, !o.metadata.?labels[?k].hasValue()).map(k, 'an object without the label ' + k)))",
        "name": "found2"
      },
      {
        "expression": "variables.found2[0].filter(f, size(variables.found2) == 1 || !(f in variables.found2[1]))",
        "name": "added2"
      }
    ]
  }
}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "metadata.enforce.pleach.dev"
  },
  "spec": {
    "matchResources": {
      "namespaceSelector": {
        "matchExpressions": [
          {
            "key": "pleach.dev/enforce.metadata",
            "operator": "Exists"
          },
          {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": [
              "hnc-system"
            ]
          }
        ]
      }
    },
    "policyName": "metadata.enforce.pleach.dev",
    "validationActions": [
      "Deny"
    ]
  }
}
{{- end }}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicy",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "metadata.warn.pleach.dev"
  },
  "spec": {
    "failurePolicy": "Fail",
    "matchConditions": [],
    "matchConstraints": {
      "excludeResourceRules": [],
      "resourceRules": [
        {
          "apiGroups": [
            "*"
          ],
          "apiVersions": [
            "*"
          ],
          "operations": [
            "CREATE",
            "UPDATE"
          ],
          "resources": [
            "*",
            "*/status"
          ],
          "scope": "Namespaced"
        }
      ]
    },
    "validations": [
      {
        "expression": "variables.exempt || ('pleach.dev/warn.forbidden-labels' in variables.limits && (variables.limits['pleach.dev/warn.forbidden-labels'] == '*' || size(variables.added0) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.forbidden-labels cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added0[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (forbidden-labels: ' + [variables.limits['pleach.dev/warn.forbidden-labels'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.forbidden-annotations' in variables.limits && (variables.limits['pleach.dev/warn.forbidden-annotations'] == '*' || size(variables.added1) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.forbidden-annotations cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added1[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (forbidden-annotations: ' + [variables.limits['pleach.dev/warn.forbidden-annotations'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.required-labels' in variables.limits && (variables.limits['pleach.dev/warn.required-labels'] == '*' || size(variables.added2) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.required-labels cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added2[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (required-labels: ' + [variables.limits['pleach.dev/warn.required-labels'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      }
    ],
    "variables": [
      {
        "expression": "(oldObject != null && object.metadata.?labels == oldObject.metadata.?labels && object.metadata.?annotations.orValue({}).all(k, oldObject.metadata.?annotations[?k] == optional.of(object.metadata.annotations[k]))) || (request.userInfo.username == 'system:serviceaccount:hnc-system:pleach' && !(object.metadata.?labels[?'hnc.x-k8s.io/inherited-from'].hasValue() && request.resource.group in ['', 'apps', 'batch', 'networking.k8s.io', 'gateway.networking.k8s.io', 'route.openshift.io'] && !(request.resource.resource in ['networkpolicies', 'resourcequotas', 'limitranges'])))",
        "name": "exempt"
      },
      {
        "expression": "namespaceObject.metadata.?annotations.orValue({})",
        "name": "limits"
      },
      {
        "expression": "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]",
        "name": "objects"
      },
      {
        "expression": "variables.objects",
        "name": "states"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.forbidden-labels'].split(' ')",
        "name": "words0"
      },
      {
        "expression": "variables.states.map(o, dyn([variables.words0.map(w, w.split(':')).filter(w, w[0].split(',').exists(k, k == request.kind.kind || (k == '*' && !(request.kind.kind in [\"TenancyPolicy\", \"HierarchyConfiguration\", \"SubnamespaceAnchor\", \"Namespace\", \"Event\", \"Lease\", \"Binding\", \"LocalSubjectAccessReview\"])))).map(w, w[1])].map(keys, o.metadata.?labels.orValue({}).filter(k, keys.exists(p, p.endsWith('*') ? k.startsWith(p.substring(0, size(p) - 1)) : k == p) && !k.matches('^((kubernetes|k8s)[.]io/.*|(kubectl|deployment|batch|apps|statefulset|controller|pv|volume|volume[.]beta|endpoints|endpointslice|topology)[.]kubernetes[.]io/.*|([^/]*[.])?(hnc[.]x-k8s[.]io|pleach[.]dev)/.*|app[.]kubernetes[.]io/managed-by|service[.]kubernetes[.]io/headless|deprecated[.]daemonset[.]template[.]generation|pod-template-(hash|generation)|controller-(revision-hash|uid)|job-name)$')).map(k, 'the label ' + k + '\\n' + o.metadata.labels[k]))[0]))",
        "name": "found0"
      },
      {
        "expression": "variables.found0[0].filter(f, size(variables.found0) == 1 || !(f in variables.found0[1]))",
        "name": "added0"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.forbidden-annotations'].split(' ')",
        "name": "words1"
      },
      {
        "expression": "variables.states.map(o, dyn([variables.words1.map(w, w.split(':')).filter(w, w[0].split(',').exists(k, k == request.kind.kind || (k == '*' && !(request.kind.kind in [\"TenancyPolicy\", \"HierarchyConfiguration\", \"SubnamespaceAnchor\", \"Namespace\", \"Event\", \"Lease\", \"Binding\", \"LocalSubjectAccessReview\"])))).map(w, w[1])].map(keys, o.metadata.?annotations.orValue({}).filter(k, keys.exists(p, p.endsWith('*') ? k.startsWith(p.substring(0, size(p) - 1)) : k == p) && !k.matches('^((kubernetes|k8s)[.]io/.*|(kubectl|deployment|batch|apps|statefulset|controller|pv|volume|volume[.]beta|endpoints|endpointslice|topology)[.]kubernetes[.]io/.*|([^/]*[.])?(hnc[.]x-k8s[.]io|pleach[.]dev)/.*|app[.]kubernetes[.]io/managed-by|service[.]kubernetes[.]io/headless|deprecated[.]daemonset[.]template[.]generation|pod-template-(hash|generation)|controller-(revision-hash|uid)|job-name)$')).map(k, 'the annotation ' + k + '\\n' + o.metadata.annotations[k]))[0]))",
        "name": "found1"
      },
      {
        "expression": "variables.found1[0].filter(f, size(variables.found1) == 1 || !(f in variables.found1[1]))",
        "name": "added1"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.required-labels'].split(' ')",
        "name": "words2"
      },
      {
        "expression": "variables.states.map(o, dyn((request.userInfo.username in ['system:kube-controller-manager', 'system:kube-scheduler', 'system:apiserver'] || request.userInfo.username.startsWith('system:serviceaccount:kube-system:') || request.userInfo.username.startsWith('system:node:')) && !(request.kind.kind in [\"Pod\", \"PersistentVolumeClaim\", \"Job\", \"ReplicaSet\"]) ? [] : variables.words2.map(w, w.split(':')).filter(w, w[0].split(',').exists(k, k == request.kind.kind || (k == '*' && !(request.kind.kind in [\"TenancyPolicy\", \"HierarchyConfiguration\", \"SubnamespaceAnchor\", \"Namespace\", \"Event\", \"Lease\", \"Binding\", \"LocalSubjectAccessReview\"])))).map(w, w[1]).filter(k, !o.metadata.?labels[?k].hasValue()).map(k, 'an object without the label ' + k)))",
        "name": "found2"
      },
      {
        "expression": "variables.found2[0].filter(f, size(variables.found2) == 1 || !(f in variables.found2[1]))",
        "name": "added2"
      }
    ]
  }
}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "metadata.warn.pleach.dev"
  },
  "spec": {
    "matchResources": {
      "namespaceSelector": {
        "matchExpressions": [
          {
            "key": "pleach.dev/warn.metadata",
            "operator": "Exists"
          },
          {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": [
              "hnc-system"
            ]
          }
        ]
      }
    },
    "policyName": "metadata.warn.pleach.dev",
    "validationActions": [
      "Warn"
    ]
  }
}
{{- end }}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicy",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "namespaces.enforce.pleach.dev"
  },
  "spec": {
    "failurePolicy": "Fail",
    "matchConditions": [],
    "matchConstraints": {
      "excludeResourceRules": [],
      "resourceRules": [
        {
          "apiGroups": [
            ""
          ],
          "apiVersions": [
            "v1"
          ],
          "operations": [
            "UPDATE"
          ],
          "resources": [
            "namespaces",
            "namespaces/status",
            "namespaces/finalize"
          ],
          "scope": "Cluster"
        }
      ]
    },
    "validations": [
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.forbidden-labels' in variables.limits && (variables.limits['pleach.dev/enforce.forbidden-labels'] == '*' || size(variables.added0) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.forbidden-labels cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added0[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (forbidden-labels: ' + [variables.limits['pleach.dev/enforce.forbidden-labels'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.forbidden-annotations' in variables.limits && (variables.limits['pleach.dev/enforce.forbidden-annotations'] == '*' || size(variables.added1) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.forbidden-annotations cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added1[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (forbidden-annotations: ' + [variables.limits['pleach.dev/enforce.forbidden-annotations'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.required-labels' in variables.limits && (variables.limits['pleach.dev/enforce.required-labels'] == '*' || size(variables.added2) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.required-labels cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added2[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (required-labels: ' + [variables.limits['pleach.dev/enforce.required-labels'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      }
    ],
    "variables": [
      {
        "expression": "request.userInfo.username == 'system:serviceaccount:hnc-system:pleach' || !oldObject.metadata.?labels[?'pleach.dev/enforce.namespaces'].hasValue() || (object.metadata.?labels == oldObject.metadata.?labels && object.metadata.?annotations.orValue({}).all(k, oldObject.metadata.?annotations[?k] == optional.of(object.metadata.annotations[k])))",
        "name": "exempt"
      },
      {
        "expression": "oldObject.metadata.?annotations.orValue({})",
        "name": "limits"
      },
      {
        "expression": "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]",
        "name": "objects"
      },
      {
        "expression": "variables.objects",
        "name": "states"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.forbidden-labels'].split(' ')",
        "name": "words0"
      },
      {
        "expression": "variables.states.map(o, dyn([variables.words0.map(w, w.split(':')).filter(w, w[0].split(',').exists(k, k == request.kind.kind || (k == '*' && !(request.kind.kind in [\"TenancyPolicy\", \"HierarchyConfiguration\", \"SubnamespaceAnchor\", \"Namespace\", \"Event\", \"Lease\", \"Binding\", \"LocalSubjectAccessReview\"])))).map(w, w[1])].map(keys, o.metadata.?labels.orValue({}).filter(k, keys.exists(p, p.endsWith('*') ? k.startsWith(p.substring(0, size(p) - 1)) : k == p) && !k.matches('^((kubernetes|k8s)[.]io/.*|(kubectl|deployment|batch|apps|statefulset|controller|pv|volume|volume[.]beta|endpoints|endpointslice|topology)[.]kubernetes[.]io/.*|([^/]*[.])?(hnc[.]x-k8s[.]io|pleach[.]dev)/.*|app[.]kubernetes[.]io/managed-by|service[.]kubernetes[.]io/headless|deprecated[.]daemonset[.]template[.]generation|pod-template-(hash|generation)|controller-(revision-hash|uid)|job-name)$')).map(k, 'the label ' + k + '\\n' + o.metadata.labels[k]))[0]))",
        "name": "found0"
      },
      {
        "expression": "variables.found0[0].filter(f, size(variables.found0) == 1 || !(f in variables.found0[1]))",
        "name": "added0"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.forbidden-annotations'].split(' ')",
        "name": "words1"
      },
      {
        "expression": "variables.states.map(o, dyn([variables.words1.map(w, w.split(':')).filter(w, w[0].split(',').exists(k, k == request.kind.kind || (k == '*' && !(request.kind.kind in [\"TenancyPolicy\", \"HierarchyConfiguration\", \"SubnamespaceAnchor\", \"Namespace\", \"Event\", \"Lease\", \"Binding\", \"LocalSubjectAccessReview\"])))).map(w, w[1])].map(keys, o.metadata.?annotations.orValue({}).filter(k, keys.exists(p, p.endsWith('*') ? k.startsWith(p.substring(0, size(p) - 1)) : k == p) && !k.matches('^((kubernetes|k8s)[.]io/.*|(kubectl|deployment|batch|apps|statefulset|controller|pv|volume|volume[.]beta|endpoints|endpointslice|topology)[.]kubernetes[.]io/.*|([^/]*[.])?(hnc[.]x-k8s[.]io|pleach[.]dev)/.*|app[.]kubernetes[.]io/managed-by|service[.]kubernetes[.]io/headless|deprecated[.]daemonset[.]template[.]generation|pod-template-(hash|generation)|controller-(revision-hash|uid)|job-name)$')).map(k, 'the annotation ' + k + '\\n' + o.metadata.annotations[k]))[0]))",
        "name": "found1"
      },
      {
        "expression": "variables.found1[0].filter(f, size(variables.found1) == 1 || !(f in variables.found1[1]))",
        "name": "added1"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.required-labels'].split(' ')",
        "name": "words2"
      },
      {
        "expression": "variables.states.map(o, dyn((request.userInfo.username in ['system:kube-controller-manager', 'system:kube-scheduler', 'system:apiserver'] || request.userInfo.username.startsWith('system:serviceaccount:kube-system:') || request.userInfo.username.startsWith('system:node:')) && !(request.kind.kind in [\"Pod\", \"PersistentVolumeClaim\", \"Job\", \"ReplicaSet\"]) ? [] : variables.words2.map(w, w.split(':')).filter(w, w[0].split(',').exists(k, k == request.kind.kind || (k == '*' && !(request.kind.kind in [\"TenancyPolicy\", \"HierarchyConfiguration\", \"SubnamespaceAnchor\", \"Namespace\", \"Event\", \"Lease\", \"Binding\", \"LocalSubjectAccessReview\"])))).map(w, w[1]).filter(k, !o.metadata.?labels[?k].hasValue()).map(k, 'an object without the label ' + k)))",
        "name": "found2"
      },
      {
        "expression": "variables.found2[0].filter(f, size(variables.found2) == 1 || !(f in variables.found2[1]))",
        "name": "added2"
      }
    ]
  }
}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "namespaces.enforce.pleach.dev"
  },
  "spec": {
    "matchResources": {
      "namespaceSelector": {
        "matchExpressions": [
          {
            "key": "pleach.dev/enforce.namespaces",
            "operator": "Exists"
          },
          {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": [
              "hnc-system"
            ]
          }
        ]
      }
    },
    "policyName": "namespaces.enforce.pleach.dev",
    "validationActions": [
      "Deny"
    ]
  }
}
{{- end }}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicy",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "namespaces.warn.pleach.dev"
  },
  "spec": {
    "failurePolicy": "Fail",
    "matchConditions": [],
    "matchConstraints": {
      "excludeResourceRules": [],
      "resourceRules": [
        {
          "apiGroups": [
            ""
          ],
          "apiVersions": [
            "v1"
          ],
          "operations": [
            "UPDATE"
          ],
          "resources": [
            "namespaces",
            "namespaces/status",
            "namespaces/finalize"
          ],
          "scope": "Cluster"
        }
      ]
    },
    "validations": [
      {
        "expression": "variables.exempt || ('pleach.dev/warn.forbidden-labels' in variables.limits && (variables.limits['pleach.dev/warn.forbidden-labels'] == '*' || size(variables.added0) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.forbidden-labels cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added0[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (forbidden-labels: ' + [variables.limits['pleach.dev/warn.forbidden-labels'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.forbidden-annotations' in variables.limits && (variables.limits['pleach.dev/warn.forbidden-annotations'] == '*' || size(variables.added1) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.forbidden-annotations cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added1[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (forbidden-annotations: ' + [variables.limits['pleach.dev/warn.forbidden-annotations'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      },
      {
        "expression": "variables.exempt || ('pleach.dev/warn.required-labels' in variables.limits && (variables.limits['pleach.dev/warn.required-labels'] == '*' || size(variables.added2) == 0))",
        "message": "the namespace's annotation pleach.dev/warn.required-labels cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added2[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (required-labels: ' + [variables.limits['pleach.dev/warn.required-labels'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      }
    ],
    "variables": [
      {
        "expression": "request.userInfo.username == 'system:serviceaccount:hnc-system:pleach' || !oldObject.metadata.?labels[?'pleach.dev/warn.namespaces'].hasValue() || (object.metadata.?labels == oldObject.metadata.?labels && object.metadata.?annotations.orValue({}).all(k, oldObject.metadata.?annotations[?k] == optional.of(object.metadata.annotations[k])))",
        "name": "exempt"
      },
      {
        "expression": "oldObject.metadata.?annotations.orValue({})",
        "name": "limits"
      },
      {
        "expression": "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]",
        "name": "objects"
      },
      {
        "expression": "variables.objects",
        "name": "states"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.forbidden-labels'].split(' ')",
        "name": "words0"
      },
      {
        "expression": "variables.states.map(o, dyn([variables.words0.map(w, w.split(':')).filter(w, w[0].split(',').exists(k, k == request.kind.kind || (k == '*' && !(request.kind.kind in [\"TenancyPolicy\", \"HierarchyConfiguration\", \"SubnamespaceAnchor\", \"Namespace\", \"Event\", \"Lease\", \"Binding\", \"LocalSubjectAccessReview\"])))).map(w, w[1])].map(keys, o.metadata.?labels.orValue({}).filter(k, keys.exists(p, p.endsWith('*') ? k.startsWith(p.substring(0, size(p) - 1)) : k == p) && !k.matches('^((kubernetes|k8s)[.]io/.*|(kubectl|deployment|batch|apps|statefulset|controller|pv|volume|volume[.]beta|endpoints|endpointslice|topology)[.]kubernetes[.]io/.*|([^/]*[.])?(hnc[.]x-k8s[.]io|pleach[.]dev)/.*|app[.]kubernetes[.]io/managed-by|service[.]kubernetes[.]io/headless|deprecated[.]daemonset[.]template[.]generation|pod-template-(hash|generation)|controller-(revision-hash|uid)|job-name)$')).map(k, 'the label ' + k + '\\n' + o.metadata.labels[k]))[0]))",
        "name": "found0"
      },
      {
        "expression": "variables.found0[0].filter(f, size(variables.found0) == 1 || !(f in variables.found0[1]))",
        "name": "added0"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.forbidden-annotations'].split(' ')",
        "name": "words1"
      },
      {
        "expression": "variables.states.map(o, dyn([variables.words1.map(w, w.split(':')).filter(w, w[0].split(',').exists(k, k == request.kind.kind || (k == '*' && !(request.kind.kind in [\"TenancyPolicy\", \"HierarchyConfiguration\", \"SubnamespaceAnchor\", \"Namespace\", \"Event\", \"Lease\", \"Binding\", \"LocalSubjectAccessReview\"])))).map(w, w[1])].map(keys, o.metadata.?annotations.orValue({}).filter(k, keys.exists(p, p.endsWith('*') ? k.startsWith(p.substring(0, size(p) - 1)) : k == p) && !k.matches('^((kubernetes|k8s)[.]io/.*|(kubectl|deployment|batch|apps|statefulset|controller|pv|volume|volume[.]beta|endpoints|endpointslice|topology)[.]kubernetes[.]io/.*|([^/]*[.])?(hnc[.]x-k8s[.]io|pleach[.]dev)/.*|app[.]kubernetes[.]io/managed-by|service[.]kubernetes[.]io/headless|deprecated[.]daemonset[.]template[.]generation|pod-template-(hash|generation)|controller-(revision-hash|uid)|job-name)$')).map(k, 'the annotation ' + k + '\\n' + o.metadata.annotations[k]))[0]))",
        "name": "found1"
      },
      {
        "expression": "variables.found1[0].filter(f, size(variables.found1) == 1 || !(f in variables.found1[1]))",
        "name": "added1"
      },
      {
        "expression": "variables.limits['pleach.dev/warn.required-labels'].split(' ')",
        "name": "words2"
      },
      {
        "expression": "variables.states.map(o, dyn((request.userInfo.username in ['system:kube-controller-manager', 'system:kube-scheduler', 'system:apiserver'] || request.userInfo.username.startsWith('system:serviceaccount:kube-system:') || request.userInfo.username.startsWith('system:node:')) && !(request.kind.kind in [\"Pod\", \"PersistentVolumeClaim\", \"Job\", \"ReplicaSet\"]) ? [] : variables.words2.map(w, w.split(':')).filter(w, w[0].split(',').exists(k, k == request.kind.kind || (k == '*' && !(request.kind.kind in [\"TenancyPolicy\", \"HierarchyConfiguration\", \"SubnamespaceAnchor\", \"Namespace\", \"Event\", \"Lease\", \"Binding\", \"LocalSubjectAccessReview\"])))).map(w, w[1]).filter(k, !o.metadata.?labels[?k].hasValue()).map(k, 'an object without the label ' + k)))",
        "name": "found2"
      },
      {
        "expression": "variables.found2[0].filter(f, size(variables.found2) == 1 || !(f in variables.found2[1]))",
        "name": "added2"
      }
    ]
  }
}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "namespaces.warn.pleach.dev"
  },
  "spec": {
    "matchResources": {
      "namespaceSelector": {
        "matchExpressions": [
          {
            "key": "pleach.dev/warn.namespaces",
            "operator": "Exists"
          },
          {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": [
              "hnc-system"
            ]
          }
        ]
      }
    },
    "policyName": "namespaces.warn.pleach.dev",
    "validationActions": [
      "Warn"
    ]
  }
}
{{- end }}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicy",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "freeze.enforce.pleach.dev"
  },
  "spec": {
    "failurePolicy": "Fail",
    "matchConditions": [],
    "matchConstraints": {
      "excludeResourceRules": [],
      "resourceRules": [
        {
          "apiGroups": [
            "*"
          ],
          "apiVersions": [
            "*"
          ],
          "operations": [
            "CREATE",
            "UPDATE",
            "DELETE"
          ],
          "resources": [
            "*/*"
          ],
          "scope": "Namespaced"
        }
      ]
    },
    "validations": [
      {
        "expression": "variables.exempt || ('pleach.dev/enforce.freeze' in variables.limits && (variables.limits['pleach.dev/enforce.freeze'] == '*' || size(variables.added0) == 0))",
        "message": "the namespace's annotation pleach.dev/enforce.freeze cannot be read; ask a cluster admin to run `pleach doctor`",
        "messageExpression": "[string(variables.added0[0]).split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + ' is not allowed (freeze: ' + [variables.limits['pleach.dev/enforce.freeze'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0] + '); ask an author of the tenancy policy ' + [variables.limits['pleach.dev/policies'].split('\\n', 2)[0]].map(s, size(s) > 600 ? s.substring(0, 600) + '...' : s)[0]",
        "reason": "Forbidden"
      }
    ],
    "variables": [
      {
        "expression": "(request.userInfo.username in ['system:kube-controller-manager', 'system:kube-scheduler', 'system:apiserver'] || request.userInfo.username.startsWith('system:serviceaccount:kube-system:') || request.userInfo.username.startsWith('system:node:')) || namespaceObject.?status.?phase.orValue('') == 'Terminating' || request.userInfo.username == 'system:serviceaccount:hnc-system:pleach' || 'system:masters' in request.userInfo.?groups.orValue([]) || request.?subResource.orValue('') in ['status', 'token'] || request.resource.resource + '.' + request.resource.group in ['events.', 'events.events.k8s.io', 'leases.coordination.k8s.io', 'localsubjectaccessreviews.authorization.k8s.io', 'tenancypolicies.pleach.dev']",
        "name": "exempt"
      },
      {
        "expression": "namespaceObject.metadata.?annotations.orValue({})",
        "name": "limits"
      },
      {
        "expression": "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]",
        "name": "objects"
      },
      {
        "expression": "[request.userInfo.username]",
        "name": "states"
      },
      {
        "expression": "variables.limits['pleach.dev/enforce.freeze'].split(' ')",
        "name": "words0"
      },
      {
        "expression": "variables.states.map(o, dyn(variables.limits['pleach.dev/enforce.freeze'].substring(variables.limits['pleach.dev/enforce.freeze'].indexOf('\\n') + 1).split('\\n').all(line, line.split('\\t').exists(s, s == 'User:' + o || (s.startsWith('Group:') && s.substring(6) in request.userInfo.?groups.orValue([])))) ? [] : ['a change by ' + string(o)]))",
        "name": "found0"
      },
      {
        "expression": "variables.found0[0].filter(f, size(variables.found0) == 1 || !(f in variables.found0[1]))",
        "name": "added0"
      }
    ]
  }
}
---
{
  "apiVersion": "admissionregistration.k8s.io/v1",
  "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {
    "labels": {
      "app.kubernetes.io/name": "pleach"
    },
    "name": "freeze.enforce.pleach.dev"
  },
  "spec": {
    "matchResources": {
      "namespaceSelector": {
        "matchExpressions": [
          {
            "key": "pleach.dev/enforce.freeze",
            "operator": "Exists"
          },
          {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": [
              "hnc-system"
            ]
          }
        ]
      }
    },
    "policyName": "freeze.enforce.pleach.dev",
    "validationActions": [
      "Deny"
    ]
  }
}
{{- end }}
