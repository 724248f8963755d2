# The server. Build it from the repository's root: docker build -f deploy/Dockerfile -t fountain .
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build

# Node installs the agents, and is copied into sandboxes with them.
FROM node:22-bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o 1000 -g 1000 /data
COPY --from=build /src/bin/fountain /usr/local/bin/fountain
USER 1000:1000
ENV HOST=0.0.0.0 HOME=/data FOUNTAIN_DATA_DIR=/data/fountain
VOLUME /data
EXPOSE 4000
ENTRYPOINT ["fountain"]
CMD ["serve"]
