# docker build -t sluice .
# docker run -p 127.0.0.1:9092:9092 -v sluice:/data sluice serve --advertise 127.0.0.1:9092 --allow-anonymous
ARG GO_IMAGE=golang:1.26

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/sluice ./cmd/sluice && mkdir /out/data

FROM scratch
COPY --from=build /out/sluice /sluice
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV SLUICE_LISTEN=:9092 SLUICE_HTTP=:8081 SLUICE_DATA_DIR=/data
VOLUME /data
EXPOSE 9092 8081
ENTRYPOINT ["/sluice"]
CMD ["serve"]
