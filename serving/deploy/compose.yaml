# TF Serving on the versions in models/lil, picking up new ones as they are exported:
#   docker compose -f serving/deploy/compose.yaml up
services:
  lil:
    image: tensorflow/serving:2.21.0
    platform: linux/amd64
    command:
      - --model_config_file=/config/models.config
      - --enable_batching=true
      - --batching_parameters_file=/config/batching.config
    # This machine only: TF Serving has no authentication.
    ports:
      - 127.0.0.1:8500:8500
      - 127.0.0.1:8501:8501
    volumes:
      - ../../models/lil:/models/lil:ro
      - .:/config:ro
    restart: unless-stopped
