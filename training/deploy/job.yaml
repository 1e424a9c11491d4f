# A CustomJobSpec: one training run on two machines. Replace PROJECT and BUCKET.
# For one machine, delete the second pool.
workerPoolSpecs:
  - replicaCount: 1 # The chief.
    machineSpec:
      machineType: c2-standard-8
    containerSpec:
      imageUri: us-central1-docker.pkg.dev/PROJECT/lil/training
      args: [fit, "--data=gs://BUCKET/tfrecords"]
  - replicaCount: 1 # The other workers.
    machineSpec:
      machineType: c2-standard-8
    containerSpec:
      imageUri: us-central1-docker.pkg.dev/PROJECT/lil/training
      args: [fit, "--data=gs://BUCKET/tfrecords"]
baseOutputDirectory:
  outputUriPrefix: gs://BUCKET/jobs/first
scheduling:
  timeout: 86400s
  # Workers step together, so when one restarts, all must.
  restartJobOnWorkerRestart: true
