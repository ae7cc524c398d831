ARG BASE_IMAGE
FROM ${BASE_IMAGE}
USER root
RUN pip install --no-cache-dir --root-user-action=ignore flask==3.1.3 flask-rq==1.0.0
USER 10001:10001
COPY *.py ./
