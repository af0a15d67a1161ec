# For those who have a container engine. `cargo xtask image` needs none.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package pleach --bin pleach

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/pleach /pleach
USER 65532:65532
ENTRYPOINT ["/pleach"]
