# From the top of a clone: docker build -f docs/deploy/Dockerfile -t belfry .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /out/belfry \
      -ldflags "-s -w -X github.com/belfry-mq/belfry/broker.release=$VERSION" ./cmd/belfry \
 && go run ./cmd/internal/notices linux $TARGETARCH >/out/NOTICES \
 && mkdir -p /out/lib/belfry

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/belfry /usr/bin/belfry
COPY --from=build /src/LICENSE /out/NOTICES /usr/share/doc/belfry/
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /out/lib /var/lib
USER 65532:65532
# On this address the broker refuses to start until it has an account: give it --admin-token-file.
ENV BELFRY_LISTEN=:8470 BELFRY_DATA=/var/lib/belfry
VOLUME /var/lib/belfry
EXPOSE 8470 8471
ENTRYPOINT ["/usr/bin/belfry"]
CMD ["serve"]
