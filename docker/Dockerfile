# The targets `daemon` and `worker`, built from the root of the checkout. The worker has the CUDA
# back end if BASE has the toolkit; it keeps all of that, since it compiles users' kernels.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
COPY . /source
RUN /source/deploy/debian/build && mkdir /package && mv /source/build-deb/*.deb /package

FROM ${BASE} AS installed
# The user has one number in every image, so that they can share volumes.
RUN --mount=from=build,source=/package,target=/package \
    useradd --uid 7700 --user-group --home-dir /var/lib/warpq --shell /usr/sbin/nologin warpq && \
    install -d -o warpq -g warpq -m 700 /var/lib/warpq /access && \
    apt-get update && \
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /package/*.deb curl && \
    rm -rf /var/lib/apt/lists/*
USER 7700:7700

FROM installed AS worker
ENV CUDA_CACHE_PATH=/tmp/cuda
ENTRYPOINT ["/usr/libexec/warpq/pool", "/usr/bin/warpq-worker", "--access", "/access/worker.json", "--remote-data"]

FROM installed AS daemon
ENV WARPQ_STATE=/var/lib/warpq
VOLUME /var/lib/warpq
EXPOSE 7700 7701
HEALTHCHECK --interval=5s --start-period=1m CMD ["curl", "-fsS", "http://localhost:7700/healthz"]
ENTRYPOINT ["warpqd", "--listen", "0.0.0.0:7700"]
