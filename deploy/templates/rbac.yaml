apiVersion: v1
kind: ServiceAccount
{{ include "draingate.metadata" . }}
{{- if .Values.repositories }}
{{- $role := printf "%s:%s" .Release.Namespace (include "draingate.name" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- include "draingate.labels" . | nindent 4 }}
rules:
{{ .Files.Get "rules.yaml" }}
{{- range (.Values.prerequisites).kinds }}
{{- $parts := splitn "." 2 . }}
- apiGroups: [{{ $parts._1 | default "" | quote }}]
  resources: [{{ $parts._0 | quote }}]
  verbs: [list]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels: {{- include "draingate.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "draingate.name" . }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
