apiVersion: v1
kind: Service
{{ include "draingate.metadata" . }}
spec:
  selector: {{- include "draingate.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
    {{- if .Values.monitoring.enabled }}
    - {name: admin, port: 8081, targetPort: admin}
    {{- end }}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "draingate.metadata" $ }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /api/github/hook
            pathType: Exact
            backend:
              service: {name: {{ include "draingate.name" $ }}, port: {name: http}}
{{- end }}
{{- end }}
{{- with .Values.httpRoute }}
{{- if .enabled }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
{{ include "draingate.metadata" $ }}
spec:
  parentRefs: {{ toJson .parentRefs }}
  hostnames: [{{ quote .host }}]
  rules:
    - matches:
        - path: {type: Exact, value: /api/github/hook}
      backendRefs:
        - {name: {{ include "draingate.name" $ }}, port: 80}
{{- end }}
{{- end }}
