apiVersion: apps/v1
kind: Deployment
metadata: {name: flower}
spec:
  selector: {matchLabels: {app: flower}}
  template:
    metadata: {labels: {app: flower}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: flower
          image: greenloop
          args: [greenloop, flower, --address, 0.0.0.0]
          envFrom: [{configMapRef: {name: greenloop}}]
          env:
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: greenloop, key: REDIS_PASSWORD}}}
            - {name: GREENLOOP_REDIS_URL, value: "redis://default:$(REDIS_PASSWORD)@redis:6379/0"}
            - {name: GREENLOOP_FLOWER_LOGIN, valueFrom: {secretKeyRef: {name: greenloop, key: GREENLOOP_FLOWER_LOGIN}}}
          readinessProbe: {exec: {command: [greenloop, health, flower]}, periodSeconds: 30, timeoutSeconds: 10}
          livenessProbe:
            {exec: {command: [greenloop, health, flower, --live]}, initialDelaySeconds: 30, periodSeconds: 30,
             timeoutSeconds: 25, failureThreshold: 4}
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: v1
kind: Service
metadata: {name: flower}
spec:
  selector: {app: flower}
  ports: [{port: 5555}]
