apiVersion: v1
kind: ConfigMap
{{ include "draingate.metadata" . }}
data:
  settings.yml: {{ include "draingate.settings" . | toYaml | indent 2 | trim }}
