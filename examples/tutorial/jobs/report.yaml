apiVersion: batch/v1
kind: Job
metadata:
  name: report
spec:
  completions: 2
  parallelism: 2
  template:
    metadata:
      annotations:
        schedlab/duration: 5m  # No container runs, so this annotation says how long each pod takes.
    spec:
      restartPolicy: Never
      containers:
        - name: report
          image: registry.example.com/shop/report:3.2.0
          resources:
            requests: {cpu: 6, memory: 16Gi}
            limits: {memory: 16Gi}
