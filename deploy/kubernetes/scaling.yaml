# A running step is no longer in its queue, so an empty queue does not mean idle workers: none scales to zero.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: redis}
spec:
  secretTargetRef: [{parameter: password, name: greenloop, key: REDIS_PASSWORD}]
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: git}
spec:
  scaleTargetRef: {name: git}
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    - type: redis
      metadata: {address: "redis.greenloop.svc:6379", listName: greenloop.git, listLength: "8"}
      authenticationRef: {name: redis}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: tester}
spec:
  scaleTargetRef: {name: tester}
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    - type: redis
      metadata: {address: "redis.greenloop.svc:6379", listName: greenloop.tester, listLength: "2"}
      authenticationRef: {name: redis}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: coder}
spec:
  scaleTargetRef: {name: coder}
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    - type: redis
      metadata: {address: "redis.greenloop.svc:6379", listName: greenloop.coder, listLength: "8"}
      authenticationRef: {name: redis}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: agents}
spec:
  scaleTargetRef: {name: agents}
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    - type: redis
      metadata: {address: "redis.greenloop.svc:6379", listName: greenloop.planner, listLength: "8"}
      authenticationRef: {name: redis}
    - type: redis
      metadata: {address: "redis.greenloop.svc:6379", listName: greenloop.test-maker, listLength: "8"}
      authenticationRef: {name: redis}
    - type: redis
      metadata: {address: "redis.greenloop.svc:6379", listName: greenloop.reviewer, listLength: "8"}
      authenticationRef: {name: redis}
    - type: redis
      metadata: {address: "redis.greenloop.svc:6379", listName: greenloop.diagnostician, listLength: "8"}
      authenticationRef: {name: redis}
    - type: redis
      metadata: {address: "redis.greenloop.svc:6379", listName: greenloop.reproduce, listLength: "8"}
      authenticationRef: {name: redis}
    - type: redis
      metadata: {address: "redis.greenloop.svc:6379", listName: greenloop.curator, listLength: "8"}
      authenticationRef: {name: redis}
    - type: redis
      metadata: {address: "redis.greenloop.svc:6379", listName: greenloop.router, listLength: "8"}
      authenticationRef: {name: redis}
    - type: redis
      metadata: {address: "redis.greenloop.svc:6379", listName: greenloop.summary, listLength: "8"}
      authenticationRef: {name: redis}
