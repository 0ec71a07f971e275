# Prometheus rules. docs/signals.md has the scrape job, which must be named greenloop.
groups:
  - name: greenloop
    rules:
      - alert: GreenloopAway
        expr: up{job="greenloop"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "greenloop serve is down, or cannot reach Redis."}
      - alert: GreenloopEventsWait
        expr: max(greenloop_oldest_event_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Events are not being decided. Start an orchestrator, or add one."}
      - alert: GreenloopNoWorker
        expr: max by (agent) (greenloop_queue_length) > 0 and max by (agent) (greenloop_worker_hosts) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Steps wait for {{ $labels.agent }}, and no worker serves it."}
      - alert: GreenloopQueueSlow
        expr: max by (agent) (greenloop_queue_oldest_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A step has waited over 15 minutes for {{ $labels.agent }}. Add workers."}
      - alert: GreenloopLeasesLost
        expr: max(increase(greenloop_leases_lost_total[15m])) > 5
        labels: {severity: warning}
        annotations: {summary: "Workers keep being lost in the middle of steps. Look at their memory and their logs."}
      - alert: GreenloopEventsSetAside
        expr: max(delta(greenloop_events_set_aside[1h])) > 0
        labels: {severity: warning}
        annotations: {summary: "An event could not be decided. The stream greenloop:set-aside has it, with the reason."}
      - alert: GreenloopSpendingFast
        expr: max(increase(greenloop_dollars_total[1h])) > 50
        labels: {severity: warning}
        annotations: {summary: "More than $50 was spent in the last hour."}
