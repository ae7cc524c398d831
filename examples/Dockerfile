# BASE_IMAGE is the image of the Dockerfile at the top of this repository.
ARG BASE_IMAGE=localhost/rq-delayed:dev
FROM ${BASE_IMAGE}

# Root only while building. Install your own dependencies here too.
USER root
COPY shop shop
# COPY keeps the modes of your files, which may let only their owner read them.
RUN chmod -R a+rX shop && python -m compileall -q shop
USER 10001:10001
