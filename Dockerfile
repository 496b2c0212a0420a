# docs/install.md says how to build and push this.

# The same Debian release as below, since the binary links to its C library.
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package isoline \
    && install -D target/release/isoline /out/isoline \
    && ln -s isoline /out/contour

# glibc, libgcc and root certificates; no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
LABEL org.opencontainers.image.title="Isoline" org.opencontainers.image.licenses="Apache-2.0"
# Copying the folder keeps the link. Contour's manifests run `contour` and `/bin/contour`.
COPY --from=build /out/ /bin/
COPY LICENSE /usr/share/doc/isoline/LICENSE
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/bin/isoline"]
