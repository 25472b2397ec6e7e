# The server only. Build it from the repository's root: docker build -f deploy/Dockerfile .
# This file has not been run.
FROM python:3.11-slim

COPY requirements.txt requirements-build.txt /tmp/
RUN pip install --no-cache-dir --require-hashes --requirement /tmp/requirements.txt \
    --requirement /tmp/requirements-build.txt
COPY . /tmp/source
RUN pip install --no-cache-dir --no-deps --no-build-isolation /tmp/source \
    && useradd --system --create-home --home-dir /var/lib/edgeweb --skel /dev/null edgeweb

USER edgeweb
ENV EDGEWEB_HOME=/var/lib/edgeweb/home
VOLUME /var/lib/edgeweb
WORKDIR /var/lib/edgeweb
EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz?only=server')"]
CMD ["edgeweb", "serve", "--host", "0.0.0.0"]
