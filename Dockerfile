FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build && mkdir -p /state/data && chmod 700 /state/data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/dungeonq /usr/bin/dungeonq
COPY --from=build --chown=65532:65532 /state /var/lib/dungeonq
VOLUME /var/lib/dungeonq
EXPOSE 4196 4198
ENTRYPOINT ["/usr/bin/dungeonq"]
CMD ["serve", "--data-dir", "/var/lib/dungeonq/data"]
