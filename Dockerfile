# Any image with Rust, a C compiler and glibc's static libraries. It runs as the target platform,
# so the same lines build for amd64 and arm64.
ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
RUN binary=$(scripts/build-static) && install -m 0755 "$binary" /leasehold

FROM scratch
LABEL org.opencontainers.image.title="leasehold" \
      org.opencontainers.image.description="A leader-election sidecar for Kubernetes" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /leasehold /leasehold
# Keeps memory low under faults. glibc's caches of small blocks pin the heap's free space, and a
# heap for each thread would keep each thread's busiest moment.
ENV GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0:glibc.malloc.arena_max=1
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 4041
ENTRYPOINT ["/leasehold"]
