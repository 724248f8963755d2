# The default image of a sandbox. Fountain brings its own guest, Node and the agents.
FROM debian:12-slim
ARG PACKAGES="ca-certificates curl git jq procps python3"
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $PACKAGES \
 && rm -rf /var/lib/apt/lists/*
