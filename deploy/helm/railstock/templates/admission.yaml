{{- /*
A StatefulSet restarts its pods from the last to the first, does not look at those that it has yet to
reach, and ignores disruption budgets. So the API server refuses it, and it tries again.
*/}}
{{- if and (ne (toString .Values.node.admissionPolicy) "false") (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version) }}
{{- $name := printf "%s.%s" (include "railstock.name" .) .Release.Namespace }}
{{- $nodes := list . "node" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "railstock.labels" $nodes | nindent 4 }}
spec:
  # The rule is tried once for each of the nodes' pods.
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ quote .Release.Namespace }}
    objectSelector:
      matchLabels: {{- include "railstock.selector" $nodes | nindent 8 }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
  matchConditions:
    - name: by-the-statefulset
      expression: >-
        request.userInfo.username in
        ["system:serviceaccount:kube-system:statefulset-controller", "system:kube-controller-manager"]
    # The pods that lowering `replicas` removes have no votes by then.
    - name: to-be-restarted
      expression: >-
        int(oldObject.metadata.labels["apps.kubernetes.io/pod-index"]) < {{ int .Values.replicas }}
  variables:
    - name: up
      expression: >-
        [oldObject, params].map(pod, !has(pod.metadata.deletionTimestamp) && has(pod.status.conditions)
        && pod.status.conditions.exists(it, it.type == "Ready" && it.status == "True"))
  validations:
    - expression: >-
        !variables.up[0] || variables.up[1]
        || params.metadata.labels["railstock/shard"] != oldObject.metadata.labels["railstock/shard"]
      messageExpression: >-
        "this restart waits for " + params.metadata.name + ", which is not ready; if the change mends it, delete that pod"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "railstock.labels" $nodes | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  paramRef:
    namespace: {{ quote .Release.Namespace }}
    parameterNotFoundAction: Allow
    selector:
      matchLabels: {{- include "railstock.selector" $nodes | nindent 8 }}
{{- end }}
