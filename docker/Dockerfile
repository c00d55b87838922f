# From the top of the repository: docker build -f docker/Dockerfile -t idemproxy .
ARG BASE_IMAGE=debian:12-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY scripts/install-packages scripts/
RUN scripts/install-packages build && apt-get install -y --no-install-recommends dpkg-dev file
COPY . .
ARG JOBS
RUN cmake -S . -B build -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF \
 && cmake --build build --parallel "${JOBS:-$(nproc)}" \
 && cpack --config build/CPackConfig.cmake -B /package

FROM ${BASE_IMAGE}
# The package knows which libraries it needs. Its sample settings go, and their folder is opened to any user id.
RUN --mount=type=bind,from=build,source=/package,target=/package \
    apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /package/*.deb \
 && apt-get clean \
 && rm -r /var/lib/apt/lists/* /etc/idemproxy/* \
 && chmod 0755 /etc/idemproxy \
 && install -d -o 65532 -g 65532 -m 0700 /data
# The empty store takes the default away: a file in the container would be lost with it, and hidden from replicas.
ENV IDEMPROXY_LISTEN=0.0.0.0:8080 \
    IDEMPROXY_ADMIN_LISTEN=0.0.0.0:9477 \
    IDEMPROXY_STORE=""
USER 65532:65532
EXPOSE 8080 9477
HEALTHCHECK --interval=5s --timeout=3s --start-period=10s CMD ["idemproxy", "probe"]
ENTRYPOINT ["idemproxy"]
