# The example orders service, for compose.yaml and kubernetes/.
ARG BASE_IMAGE=debian:12-slim

FROM ${BASE_IMAGE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3 \
 && apt-get clean \
 && rm -r /var/lib/apt/lists/* \
 && install -d -o 65532 -g 65532 /data
COPY examples /examples
USER 65532:65532
STOPSIGNAL SIGINT
ENTRYPOINT ["python3", "/examples/orders_service.py", "--database", "/data/orders.db"]
