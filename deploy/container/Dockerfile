# The build context holds the package from `cargo xtask dist` and the policy.
FROM debian:12-slim
COPY syscomb_*.deb /tmp/
RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server /tmp/syscomb_*.deb \
    && rm -rf /var/lib/apt/lists/* /tmp/syscomb_*.deb
COPY redis.json /etc/syscomb/redis.json

USER redis
WORKDIR /var/lib/redis
VOLUME /var/lib/redis

# No shell comes between, so the server is pid 1 and gets the engine's signals.
ENTRYPOINT ["/usr/bin/syscomb", "run", "--policy", "/etc/syscomb/redis.json", "--"]
CMD ["redis-server", "--dir", "/var/lib/redis"]
