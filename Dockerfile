FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION COMMIT
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION -X main.commit=$COMMIT" -o /image/weir ./cmd/weir \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -m 644 LICENSE /image/LICENSE \
 && install -d -m 1777 /image/tmp \
 && install -d /empty

FROM scratch
COPY --from=build /image /
COPY --from=build --chown=65532:65532 /empty /data
USER 65532:65532
# /data is the folder that "weir init" fills.
WORKDIR /data
# The control API, the bootstrap port, and the ports of brokers 0 to 9.
EXPOSE 9190 9192 9200-9209
ENTRYPOINT ["/weir"]
CMD ["serve", "-c", "weir.yaml"]
