# The test app with the last release in place of today's code. It holds that release's operator too.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
USER root
COPY dist /tmp/release
RUN pip install --no-cache-dir --root-user-action=ignore --no-deps --force-reinstall /tmp/release/*.whl
USER 10001:10001
