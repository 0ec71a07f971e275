# From the repository's root: docker build -f deploy/Dockerfile -t greenloop .
FROM python:3.13-slim-trixie

# There is no bubblewrap, which a container does not allow: the sandbox is Landlock, which needs no privilege.
# Debian drops old versions from its mirrors, so a pinned one would stop building.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends git git-lfs openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home greenloop

COPY deploy/gitconfig /etc/gitconfig
COPY pyproject.toml README.md /src/
COPY orchestrator /src/orchestrator
COPY workers /src/workers
RUN pip install --no-cache-dir "/src[tracing]"

USER 10001:10001
WORKDIR /home/greenloop
ENV GREENLOOP_HOME=/home/greenloop/state
# tini reaps the processes that a project's tests leave behind.
ENTRYPOINT ["tini", "--"]
CMD ["greenloop", "--help"]
