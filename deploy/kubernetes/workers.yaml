apiVersion: apps/v1
kind: Deployment
metadata: {name: git}
spec:
  selector: {matchLabels: {app: git}}
  template:
    metadata: {labels: {app: git}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: git
          image: greenloop
          args: [greenloop, worker, --agents, git]
          envFrom: [{configMapRef: {name: greenloop}}]
          env:
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: greenloop, key: REDIS_PASSWORD}}}
            - {name: GREENLOOP_REDIS_URL, value: "redis://default:$(REDIS_PASSWORD)@redis:6379/0"}
            - {name: REPO_TOKEN, valueFrom: {secretKeyRef: {name: greenloop, key: REPO_WRITE_TOKEN, optional: true}}}
          readinessProbe: {exec: {command: [greenloop, health, git]}, periodSeconds: 30, timeoutSeconds: 10}
          livenessProbe:
            {exec: {command: [greenloop, health, git, --live]}, initialDelaySeconds: 30, periodSeconds: 30,
             timeoutSeconds: 25, failureThreshold: 4}
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tester}
spec:
  selector: {matchLabels: {app: tester}}
  template:
    metadata: {labels: {app: tester}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: tester
          image: greenloop
          args: [greenloop, worker, --agents, tester, --test-runs, "2"]
          envFrom: [{configMapRef: {name: greenloop}}]
          env:
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: greenloop, key: REDIS_PASSWORD}}}
            - {name: GREENLOOP_REDIS_URL, value: "redis://default:$(REDIS_PASSWORD)@redis:6379/0"}
            - {name: REPO_TOKEN, valueFrom: {secretKeyRef: {name: greenloop, key: REPO_READ_TOKEN, optional: true}}}
          readinessProbe: {exec: {command: [greenloop, health, tester]}, periodSeconds: 30, timeoutSeconds: 10}
          livenessProbe:
            {exec: {command: [greenloop, health, tester, --live]}, initialDelaySeconds: 30, periodSeconds: 30,
             timeoutSeconds: 25, failureThreshold: 4}
          resources: {requests: {cpu: "2", memory: 2Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coder}
spec:
  selector: {matchLabels: {app: coder}}
  template:
    metadata: {labels: {app: coder}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: coder
          image: greenloop
          args: [greenloop, worker, --agents, coder]
          envFrom: [{configMapRef: {name: greenloop}}]
          env:
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: greenloop, key: REDIS_PASSWORD}}}
            - {name: GREENLOOP_REDIS_URL, value: "redis://default:$(REDIS_PASSWORD)@redis:6379/0"}
            - {name: REPO_TOKEN, valueFrom: {secretKeyRef: {name: greenloop, key: REPO_READ_TOKEN, optional: true}}}
            - {name: ANTHROPIC_API_KEY, valueFrom: {secretKeyRef: {name: greenloop, key: ANTHROPIC_API_KEY}}}
          readinessProbe: {exec: {command: [greenloop, health, coder]}, periodSeconds: 30, timeoutSeconds: 10}
          livenessProbe:
            {exec: {command: [greenloop, health, coder, --live]}, initialDelaySeconds: 30, periodSeconds: 30,
             timeoutSeconds: 25, failureThreshold: 4}
          resources: {requests: {cpu: 500m, memory: 1Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: agents}
spec:
  selector: {matchLabels: {app: agents}}
  template:
    metadata: {labels: {app: agents}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: agents
          image: greenloop
          args: [greenloop, worker, --agents, "planner,test-maker,reviewer,diagnostician,reproduce,curator,router,summary"]
          envFrom: [{configMapRef: {name: greenloop}}]
          env:
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: greenloop, key: REDIS_PASSWORD}}}
            - {name: GREENLOOP_REDIS_URL, value: "redis://default:$(REDIS_PASSWORD)@redis:6379/0"}
            - {name: REPO_TOKEN, valueFrom: {secretKeyRef: {name: greenloop, key: REPO_READ_TOKEN, optional: true}}}
            - {name: ANTHROPIC_API_KEY, valueFrom: {secretKeyRef: {name: greenloop, key: ANTHROPIC_API_KEY}}}
          readinessProbe: {exec: {command: [greenloop, health, planner]}, periodSeconds: 30, timeoutSeconds: 10}
          livenessProbe:
            {exec: {command: [greenloop, health, planner, --live]}, initialDelaySeconds: 30, periodSeconds: 30,
             timeoutSeconds: 25, failureThreshold: 4}
          resources: {requests: {cpu: 500m, memory: 1Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
