# A fleet in containers; docs/fleet.md explains. Set REDIS_PASSWORD and FLOWER_LOGIN in a file named .env.
# For an algorithm of your own, put mylab.py in ./code, and add INCLUDE=mylab there.

x-environment: &environment
  PYTHONPATH: /code
  CROWDSWEEP_BROKER: redis://:${REDIS_PASSWORD:?set it in .env, to letters and digits}@redis:6379/0

x-crowdsweep: &crowdsweep
  image: crowdsweep:local
  pull_policy: never
  init: true
  environment: *environment
  depends_on:
    redis:
      condition: service_healthy

services:
  redis:
    image: redis:7
    user: redis
    # Redis reads the password from its input, as `ps` would show it on a command line.
    command:
      - sh
      - -c
      - |
        exec redis-server - "$$@" <<END
        requirepass $$REDISCLI_AUTH
        appendonly yes
        save ""
        maxmemory-policy noeviction
        dir /data
        END
      - sh
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    ports: ["${REDIS_ADDRESS:-127.0.0.1}:6379:6379"]
    volumes: ["redis-data:/data"]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  worker:
    <<: *crowdsweep
    # For the other services too: two builds of one tag collide.
    build:
      context: .
      dockerfile: worker/Dockerfile
    command: ["worker", "--concurrency", "${WORKER_CONCURRENCY:-1}"]
    environment:
      <<: *environment
      CROWDSWEEP_INCLUDE: ${INCLUDE:-}
    volumes:
      - &code ${CODE:-./code}:/code:ro
    restart: unless-stopped

  flower:
    <<: *crowdsweep
    command: ["flower", "--address", "0.0.0.0"]
    environment:
      <<: *environment
      CROWDSWEEP_FLOWER_LOGIN: ${FLOWER_LOGIN:?set it in .env, as USER:PASSWORD}
    ports: ["${FLOWER_ADDRESS:-127.0.0.1}:5555:5555"]
    restart: unless-stopped

  producer:
    <<: *crowdsweep
    profiles: ["producer"]
    command: ["sweep", "volunteers.csv", "experts.csv", "--out", "run"]
    # The owner of the data folder, so that the sweep folder can be written and is theirs.
    user: ${DATA_OWNER:-1000:1000}
    volumes: ["${DATA:-./data}:/data", *code]

volumes:
  redis-data:
