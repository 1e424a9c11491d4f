# A CustomJobSpec: one training run on one GPU. Replace PROJECT and BUCKET.
# The image must be built with: --build-arg EXTRAS='[gpu]'
workerPoolSpecs:
  - replicaCount: 1
    machineSpec:
      # A GPU attaches only to its own kind of machine: an L4 to G2, never to C2.
      machineType: g2-standard-8
      acceleratorType: NVIDIA_L4
      acceleratorCount: 1
    containerSpec:
      imageUri: us-central1-docker.pkg.dev/PROJECT/lil/training-gpu
      args: [fit, "--data=gs://BUCKET/tfrecords"]
baseOutputDirectory:
  outputUriPrefix: gs://BUCKET/jobs/first-gpu
scheduling:
  timeout: 86400s
