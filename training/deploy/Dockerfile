# lil-tf for Vertex AI, whose prebuilt images stop at TensorFlow 2.17. From the repository's root:
#   docker build -f training/deploy/Dockerfile -t lil-training .
# For GPUs, add: --build-arg TENSORFLOW='tensorflow[and-cuda]'
FROM python:3.11-slim

ARG TENSORFLOW=tensorflow
ENV PYTHONUNBUFFERED=1

COPY LICENSE README.md pyproject.toml setup.py /source/
COPY lil_tf /source/lil_tf
COPY serving /source/serving
COPY training /source/training
# One command, so that setup.py's bounds also hold for $TENSORFLOW.
RUN pip install --no-cache-dir /source "$TENSORFLOW"

WORKDIR /job
ENTRYPOINT ["lil-tf"]
