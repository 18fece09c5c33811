# docker build -t sluice .
# docker run -p 127.0.0.1:9092:9092 -p 127.0.0.1:8081:8081 -v sluice:/data sluice serve --advertise 127.0.0.1:9092 --allow-anonymous
ARG GO_IMAGE=golang:1.26

FROM ${GO_IMAGE} AS build
ARG VERSION
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w -X github.com/sluice/sluice/internal/build.version=${VERSION}" -o /out/sluice ./cmd/sluice && mkdir /out/data

FROM scratch
# The public authorities, for an upstream cluster that uses TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/sluice /sluice
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV SLUICE_LISTEN=:9092 SLUICE_HTTP=:8081 SLUICE_DATA_DIR=/data
VOLUME /data
EXPOSE 9092 8081
HEALTHCHECK --interval=5s --timeout=5s --start-period=30s CMD ["/sluice", "health"]
ENTRYPOINT ["/sluice"]
CMD ["serve"]
