ARG GO_IMAGE=golang:1.26.8-bookworm
ARG BUSYBOX_IMAGE=busybox:1.37.0

FROM ${GO_IMAGE} AS build
WORKDIR /src
ENV CGO_ENABLED=0
# Modules get a layer of their own, which a change to the code leaves cached.
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# The context has no history: docker build --build-arg STAMP="$(scripts/stamp.sh ldflags)" .
ARG STAMP
RUN go build -trimpath -ldflags="-s -w ${STAMP}" -o /echolog ./cmd/echolog

# BusyBox is there for the health check, and for a shell on the data volume.
FROM ${BUSYBOX_IMAGE}
RUN mkdir /data && chown 10001:10001 /data
COPY --from=build /echolog /bin/echolog
USER 10001:10001
VOLUME /data
ENV ECHOLOG_DATA_DIR=/data \
    ECHOLOG_METRICS_LISTEN=0.0.0.0:9404
EXPOSE 9092 9404
HEALTHCHECK --interval=5s --timeout=3s --start-period=60s \
    CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:9404/readyz"]
ENTRYPOINT ["/bin/echolog"]
CMD ["serve", "--listen", "0.0.0.0:9092", "--advertise", "127.0.0.1:9092"]
