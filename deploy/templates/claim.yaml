{{- if not (or .Values.postgres.existingSecret .Values.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "draingate.metadata" . }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.persistence.size }}}
{{- end }}
