# Needs BuildKit. The compiler runs on the builder's own architecture, so no emulation is involved.
ARG BUILD_IMAGE=rust:1.95-slim-bookworm
ARG RUNTIME_IMAGE=scratch

FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
ARG BUILDARCH
ARG TARGETARCH
RUN if [ "$TARGETARCH" != "$BUILDARCH" ]; then \
      apt-get update && \
      apt-get install --yes --no-install-recommends "crossbuild-essential-$TARGETARCH"; \
    fi
WORKDIR /source
COPY . .
# Static glibc rather than musl, whose allocator takes one lock for all threads.
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/source/target,id=autofission-$TARGETARCH \
    set -eu; \
    case "$TARGETARCH" in \
      amd64) cpu=x86_64 ;; \
      arm64) cpu=aarch64 ;; \
      *) echo "No build for $TARGETARCH. Choose linux/amd64 or linux/arm64." >&2; exit 1 ;; \
    esac; \
    target="$cpu-unknown-linux-gnu"; \
    rustup target add "$target"; \
    RUSTFLAGS="-C target-feature=+crt-static -C linker=$cpu-linux-gnu-gcc" \
      cargo build --release --locked --package autofission --target "$target"; \
    install -D "target/$target/release/autofission" /out/usr/local/bin/autofission; \
    install -D -m 644 LICENSE /out/usr/share/doc/autofission/LICENSE; \
    install -D -m 644 /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ca-certificates.crt; \
    install -d -m 1777 /out/tmp

# `--target binary --output DIRECTORY` gives the program without an image.
FROM scratch AS binary
COPY --from=build /out/usr/local/bin/autofission /

FROM $RUNTIME_IMAGE
LABEL org.opencontainers.image.title="Autofission" \
      org.opencontainers.image.description="Keeps each Fission Function's MaxScale equal to what the cluster has room for" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /out/ /
# Exec probes name the program without its path.
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 8080 10250
ENTRYPOINT ["autofission"]
