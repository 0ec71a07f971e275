# docs/fleet.md says what to put in .env.
name: greenloop

x-locked-down: &locked-down
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-redis: &redis
  GREENLOOP_REDIS_URL: redis://default:${REDIS_PASSWORD:?Set REDIS_PASSWORD, as from openssl rand -hex 24}@redis:6379/0
  # Docker restarts a container that has ended, and not one that is unhealthy, so a part that is stuck ends itself.
  GREENLOOP_WATCHDOG_SECONDS: "120"

x-policy: &policy
  <<: *redis
  GREENLOOP_ALLOWED_REPOS: ${GREENLOOP_ALLOWED_REPOS:?Name the repositories that this fleet serves}
  GREENLOOP_MAX_USD: ${GREENLOOP_MAX_USD:-20}
  REPO_TOKEN: ${REPO_READ_TOKEN:-}

x-model: &model
  <<: *policy
  GREENLOOP_DAILY_USD: ${GREENLOOP_DAILY_USD:-}
  ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:?Set ANTHROPIC_API_KEY}
  ANTHROPIC_BASE_URL: ${ANTHROPIC_BASE_URL:-https://api.anthropic.com}

x-part: &part
  <<: *locked-down
  build: {context: ., dockerfile: deploy/Dockerfile}
  user: "10001:10001"
  stop_grace_period: 30s
  depends_on:
    redis: {condition: service_healthy}

x-check: &check
  interval: 30s
  timeout: 10s
  start_period: 30s

services:
  redis:
    <<: *locked-down
    image: redis:8
    user: redis
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s

  orchestrator:
    <<: *part
    command: [greenloop, orchestrator]
    environment: *redis
    healthcheck: {<<: *check, test: [CMD, greenloop, health, orchestrator]}

  git:
    <<: *part
    command: [greenloop, worker, --agents, git]
    environment:
      <<: *policy
      REPO_TOKEN: ${REPO_WRITE_TOKEN:-}
    healthcheck: {<<: *check, test: [CMD, greenloop, health, git]}

  tester:
    <<: *part
    command: [greenloop, worker, --agents, tester]
    environment: *policy
    healthcheck: {<<: *check, test: [CMD, greenloop, health, tester]}

  coder:
    <<: *part
    command: [greenloop, worker, --agents, coder]
    environment: *model
    healthcheck: {<<: *check, test: [CMD, greenloop, health, coder]}

  agents:
    <<: *part
    command: [greenloop, worker, --agents, "planner,test-maker,reviewer,diagnostician,reproduce,curator,router,summary"]
    environment: *model
    healthcheck: {<<: *check, test: [CMD, greenloop, health, planner]}

  flower:
    <<: *part
    command: [greenloop, flower, --address, 0.0.0.0]
    environment:
      <<: *redis
      GREENLOOP_FLOWER_LOGIN: ${GREENLOOP_FLOWER_LOGIN:?Set GREENLOOP_FLOWER_LOGIN to user:password}
    ports: ["127.0.0.1:5555:5555"]
    healthcheck: {<<: *check, test: [CMD, greenloop, health, flower]}

  serve:
    <<: *part
    command: [greenloop, serve, --address, 0.0.0.0, --json]
    environment:
      <<: *redis
      GREENLOOP_API_TOKEN: ${GREENLOOP_API_TOKEN:?Set GREENLOOP_API_TOKEN, as from openssl rand -hex 24}
      GREENLOOP_ALLOWED_HOSTS: serve
      GREENLOOP_PUBLIC_URL: ${GREENLOOP_PUBLIC_URL:-}
      GREENLOOP_WEBHOOKS: ${GREENLOOP_WEBHOOKS:-}
      GREENLOOP_WEBHOOK_SECRET: ${GREENLOOP_WEBHOOK_SECRET:-}
    ports: ["127.0.0.1:8765:8765"]
    healthcheck: {<<: *check, test: [CMD, greenloop, health, serve]}

volumes:
  redis:
