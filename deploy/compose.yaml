# edgeweb with PostgreSQL, Valkey (as its Redis) and Caddy. This file has not been run.
#
# Beside it, put a certificate for the server's name in tls/cert.pem and its key in tls/key.pem, and write .env:
#   EDGEWEB_HOST=edgeweb.example.com
#   POSTGRES_PASSWORD=...    (from `openssl rand -hex 24`)
#   REDIS_PASSWORD=...       (likewise)
# Valkey runs as the user 999, who must be able to read both files. If your own authority signed the certificate, put
# that authority's in tls/ca.pem and add EDGEWEB_BROKER_CA=/tls/ca.pem. Then:
#   docker compose up --detach
#   docker compose exec server edgeweb sign-in
name: edgeweb

services:
  server:
    build: {context: .., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    init: true
    stop_grace_period: 20s
    environment:
      EDGEWEB_PUBLIC_URL: https://${EDGEWEB_HOST:?}
      # The server's port is not published, so only this file's services reach it.
      EDGEWEB_TRUSTED_PROXIES: 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16
      DATABASE_URL: postgres://edgeweb:${POSTGRES_PASSWORD:?}@postgres/edgeweb
      EDGEWEB_BROKER_URL: rediss://:${REDIS_PASSWORD:?}@${EDGEWEB_HOST}:6380/0
      EDGEWEB_BROKER_CA: ${EDGEWEB_BROKER_CA:-}
    volumes: ["server:/var/lib/edgeweb", "./tls:/tls:ro"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: edgeweb
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=edgeweb]
      interval: 5s
      retries: 20

  redis:
    image: valkey/valkey:9
    restart: unless-stopped
    command: >-
      valkey-server --save "" --requirepass ${REDIS_PASSWORD} --port 0 --tls-port 6380 --tls-auth-clients no
      --tls-cert-file /tls/cert.pem --tls-key-file /tls/key.pem
    volumes: ["./tls:/tls:ro"]
    ports: ["6380:6380"]
    networks:
      # Workers are given the server's own address for Redis, so one name must work inside and outside.
      default: {aliases: ["${EDGEWEB_HOST}"]}

  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    volumes: ["./tls:/tls:ro"]
    configs: [{source: caddy, target: /etc/caddy/Caddyfile}]

configs:
  caddy:
    content: |
      ${EDGEWEB_HOST} {
        tls /tls/cert.pem /tls/key.pem
        reverse_proxy server:8000
      }

volumes:
  server:
  postgres:
