# A HyperparameterTuningJob. Replace PROJECT and BUCKET.
# The gcloud command gives its name and trial counts. Each parameterId reaches `fit` as a flag.
# For a GPU, take the machineSpec and the image of job-gpu.yaml.
studySpec:
  metrics:
    - metricId: val_cider
      goal: MAXIMIZE
  # `fit` keeps its best model, not its last.
  measurementSelectionType: BEST_MEASUREMENT
  parameters:
    - parameterId: learning_rate
      doubleValueSpec: { minValue: 0.0003, maxValue: 0.005 }
      scaleType: UNIT_LOG_SCALE
    - parameterId: dropout
      doubleValueSpec: { minValue: 0.1, maxValue: 0.6 }
      scaleType: UNIT_LINEAR_SCALE
    - parameterId: label_smoothing
      doubleValueSpec: { minValue: 0.0, maxValue: 0.2 }
      scaleType: UNIT_LINEAR_SCALE
    - parameterId: batch_size
      discreteValueSpec: { values: [64, 128, 256] }
trialJobSpec:
  workerPoolSpecs:
    - replicaCount: 1
      machineSpec:
        machineType: c2-standard-8
      containerSpec:
        imageUri: us-central1-docker.pkg.dev/PROJECT/lil/training
        args: [fit, "--data=gs://BUCKET/tfrecords", "--epochs=4"]
  baseOutputDirectory:
    outputUriPrefix: gs://BUCKET/tuning/first
