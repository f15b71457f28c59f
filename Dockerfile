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
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/source/target,id=autofission-$TARGETARCH \
    deploy/build-image-root "$TARGETARCH" /out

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
