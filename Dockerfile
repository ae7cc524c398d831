# One image: the operator, the console, and the base for images that hold users' jobs (see examples/Dockerfile).
ARG BASE_IMAGE=python:3.12-slim

FROM ${BASE_IMAGE} AS wheel
RUN pip install --no-cache-dir --root-user-action=ignore hatchling
COPY . /src
RUN pip wheel --no-deps --no-build-isolation --wheel-dir /src/dist /src

FROM ${BASE_IMAGE}
ENV PYTHONUNBUFFERED=1

# The dependencies have a layer of their own, so a change to our source rebuilds in seconds.
# Pods can't write bytecode, and start slower and larger without it: pip compiles what it installs,
# and compileall does the standard library, which the python images ship bare.
COPY pyproject.toml constraints.txt /tmp/build/
RUN cd /tmp/build \
 && python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
extras = project['optional-dependencies']; \
print(*project['dependencies'], *extras['operator'], *extras['console'], sep='\n')" >requirements.txt \
 && pip install --no-cache-dir --root-user-action=ignore --constraint constraints.txt --requirement requirements.txt \
 && python -m compileall -q -x '/(tests?|site-packages)/' "$(python -c "import sysconfig; print(sysconfig.get_path('stdlib'))")" \
 && echo 'app:x:10001:10001::/app:/usr/sbin/nologin' >>/etc/passwd \
 && echo 'app:x:10001:' >>/etc/group

COPY --from=wheel /src/dist /tmp/build/
RUN pip install --no-cache-dir --root-user-action=ignore --no-deps /tmp/build/*.whl && rm -r /tmp/build

WORKDIR /app
# A number, so that the kubelet can tell that it isn't root.
USER 10001:10001
CMD ["rq-delayed", "--help"]
