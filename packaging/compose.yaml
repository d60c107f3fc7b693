# Three relays on one Postgres, on one machine. From the project's root:
#   export RELAY_HOST=relay.example POSTGRES_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f packaging/compose.yaml up --detach --build
#   docker compose -f packaging/compose.yaml exec relay-1 framewire-relay token --role operator
name: framewire

x-relay: &relay
  image: framewire-relay
  pull_policy: never
  restart: unless-stopped
  # Time for its clients to move, and for its recordings to be uploaded.
  stop_grace_period: 40s
  depends_on:
    postgres: { condition: service_healthy }

x-environment: &environment
  # The database is only on this project's own network.
  FRAMEWIRE_RELAY_DATABASE: postgres://framewire@postgres/framewire?sslmode=disable
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password, and keep it}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: framewire
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password, and keep it}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=framewire]
      interval: 2s
      retries: 30

  relay-1:
    <<: *relay
    build: { context: .., dockerfile: packaging/Containerfile }
    environment:
      <<: *environment
      FRAMEWIRE_RELAY_LISTEN: 0.0.0.0:7421
      FRAMEWIRE_RELAY_URL: https://${RELAY_HOST:?name this machine}:7421
      FRAMEWIRE_RELAY_PEER_URL: relay-1:7421
    ports: ["7421:7421/tcp", "7421:7421/udp"]
    volumes: [relay-1:/var/lib/framewire-relay]

  relay-2:
    <<: *relay
    depends_on: [relay-1]
    environment:
      <<: *environment
      FRAMEWIRE_RELAY_LISTEN: 0.0.0.0:7422
      FRAMEWIRE_RELAY_URL: https://${RELAY_HOST}:7422
      FRAMEWIRE_RELAY_PEER_URL: relay-2:7422
    ports: ["7422:7422/tcp", "7422:7422/udp"]
    volumes: [relay-2:/var/lib/framewire-relay]

  relay-3:
    <<: *relay
    depends_on: [relay-1]
    environment:
      <<: *environment
      FRAMEWIRE_RELAY_LISTEN: 0.0.0.0:7423
      FRAMEWIRE_RELAY_URL: https://${RELAY_HOST}:7423
      FRAMEWIRE_RELAY_PEER_URL: relay-3:7423
    ports: ["7423:7423/tcp", "7423:7423/udp"]
    volumes: [relay-3:/var/lib/framewire-relay]

volumes:
  postgres:
  relay-1:
  relay-2:
  relay-3:
