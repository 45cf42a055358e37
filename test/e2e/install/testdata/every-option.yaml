image: {tag: v0.1.0, pullSecrets: [{name: registry}]}
otherClusters:
  - name: staging
    kubeconfig: /etc/draingate/secret/staging
    repositories: [{name: acme/staging, realNames: true}]
settings:
  webhooks: false
  probes: {cron: "0 * * * *"}
gracefulShutdownSeconds: 60
replicas: 2
postgres: {existingSecret: database}
ingress: {enabled: true, host: draingate.example, className: public, tlsSecret: certificate, annotations: {note: "1"}}
httpRoute: {enabled: true, host: draingate.example, parentRefs: [{name: public}]}
monitoring: {enabled: true, labels: {release: prometheus}}
resources: {limits: {memory: 1Gi}}
tolerations: [{key: dedicated, operator: Exists}]
nodeSelector: {kubernetes.io/os: linux}
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: pool, operator: Exists}]}}
priorityClassName: system-cluster-critical
podAnnotations: {note: "1"}
env: [{name: TZ, value: UTC}]
