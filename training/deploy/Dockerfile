# lil-tf for Vertex AI, whose prebuilt images stop at TensorFlow 2.17. From the repository's root:
#   docker build --platform linux/amd64 -f training/deploy/Dockerfile -t lil-training .
# For GPUs, add: --build-arg EXTRAS='[gpu]'
# The image holds pillow-heif's wheel, which is under the GPL: see docs/photos.md before passing it on.
FROM python:3.11-slim

ARG EXTRAS=""
ENV PYTHONUNBUFFERED=1
# Where Google Cloud mounts the GPU's driver.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64

COPY LICENSE README.md pyproject.toml setup.py /source/
COPY lil_tf /source/lil_tf
COPY serving /source/serving
COPY training /source/training
RUN pip install --no-cache-dir "/source$EXTRAS"

WORKDIR /job
ENTRYPOINT ["lil-tf"]
