# From the root of the repository: docker build -f deploy/Dockerfile -t railstock .

ARG BUILDER=rust:1.95-bookworm
# It needs only libgcc and a glibc as new as the builder's. No command is run in it.
ARG RUNTIME=debian:bookworm-slim

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked && mkdir -p /skeleton/data

FROM ${RUNTIME}
COPY --from=build /src/target/release/railstock /usr/local/bin/railstock
COPY --from=build /src/LICENSE-APACHE /src/LICENSE-MIT /usr/share/doc/railstock/
# Slim bases trust no authority. The pattern and the empty folder let a builder have none either.
COPY --from=build /skeleton/data /etc/ssl/certs/ca-certificates.cr[t] /etc/ssl/certs/
# A new volume takes its owner from the folder that it is mounted on.
COPY --from=build --chown=65532:65532 /skeleton/ /var/lib/railstock/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/railstock"]
CMD ["--help"]
