apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis}
spec:
  serviceName: redis
  selector: {matchLabels: {app: redis}}
  template:
    metadata: {labels: {app: redis}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: redis
          image: redis:8
          args:
            [redis-server, --requirepass, $(REDISCLI_AUTH), --appendonly, "yes", --appendfsync, always,
             --maxmemory-policy, noeviction]
          env:
            - {name: REDISCLI_AUTH, valueFrom: {secretKeyRef: {name: greenloop, key: REDIS_PASSWORD}}}
          readinessProbe: {exec: {command: [redis-cli, -e, ping]}}
          # Not a ping, which fails for as long as Redis loads its data.
          livenessProbe: {exec: {command: [redis-cli, -e, info, server]}, periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 4}
          resources: {requests: {cpu: 250m, memory: 512Mi}}
          volumeMounts: [{name: data, mountPath: /data}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: redis}
spec:
  selector: {app: redis}
  ports: [{port: 6379}]
