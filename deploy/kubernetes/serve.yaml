apiVersion: apps/v1
kind: Deployment
metadata: {name: serve}
spec:
  selector: {matchLabels: {app: serve}}
  template:
    metadata: {labels: {app: serve}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: serve
          image: greenloop
          args: [greenloop, serve, --address, 0.0.0.0, --json]
          envFrom: [{configMapRef: {name: greenloop}}]
          env:
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: greenloop, key: REDIS_PASSWORD}}}
            - {name: GREENLOOP_REDIS_URL, value: "redis://default:$(REDIS_PASSWORD)@redis:6379/0"}
            - {name: GREENLOOP_API_TOKEN, valueFrom: {secretKeyRef: {name: greenloop, key: GREENLOOP_API_TOKEN}}}
            - {name: GREENLOOP_ALLOWED_HOSTS, value: "serve,serve.greenloop,serve.greenloop.svc"}
            - {name: GREENLOOP_WEBHOOKS, valueFrom: {secretKeyRef: {name: greenloop, key: GREENLOOP_WEBHOOKS, optional: true}}}
            - name: GREENLOOP_WEBHOOK_SECRET
              valueFrom: {secretKeyRef: {name: greenloop, key: GREENLOOP_WEBHOOK_SECRET, optional: true}}
          readinessProbe: {exec: {command: [greenloop, health, serve]}, periodSeconds: 30, timeoutSeconds: 10}
          livenessProbe:
            {exec: {command: [greenloop, health, serve, --live]}, initialDelaySeconds: 30, periodSeconds: 30,
             timeoutSeconds: 25, failureThreshold: 4}
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: v1
kind: Service
metadata: {name: serve}
spec:
  selector: {app: serve}
  ports: [{port: 8765}]
