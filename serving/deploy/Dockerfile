# TF Serving with the versions in models/lil built in. From the repository's root:
#   docker build --platform linux/amd64 -f serving/deploy/Dockerfile -t lil-serving .
# Its makers publish it for amd64 with AVX only.
# The tag must be no older than the TensorFlow that wrote the export.
FROM tensorflow/serving:2.21.0

COPY serving/deploy/models.config serving/deploy/batching.config /config/
COPY models/lil /models/lil

# The image's entry point opens 8500 (gRPC) and 8501 (REST), and appends these flags.
CMD ["--model_config_file=/config/models.config", "--enable_batching=true", "--batching_parameters_file=/config/batching.config"]
