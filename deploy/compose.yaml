# One server on SQLite, whose sandboxes are containers beside it:
#   docker compose -f deploy/compose.yaml up -d
#   docker compose -f deploy/compose.yaml logs    # the first start prints a sign-in link
name: fountain
services:
  fountain:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    stop_grace_period: 30s
    # The engine's socket is as good as root already, and its group differs from host to host.
    user: "0:0"
    environment:
      SANDBOX_PROVIDER: docker
      PUBLIC_URL: ${PUBLIC_URL:-http://localhost:4000}
    ports:
      - 127.0.0.1:4000:4000
    volumes:
      - data:/data
      - /var/run/docker.sock:/var/run/docker.sock
volumes:
  data:
