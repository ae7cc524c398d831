ARG BASE_IMAGE
FROM ${BASE_IMAGE}
USER root
RUN pip install --no-cache-dir --root-user-action=ignore flask==3.1.3 flask-rq==1.0.0
# Like a user's image, this one lacks the console's extra.
RUN pip uninstall --yes --root-user-action=ignore waitress
COPY *.py ./
# COPY keeps the modes of the checkout, which may let only their owner read them.
RUN chmod a+r ./*.py
USER 10001:10001
