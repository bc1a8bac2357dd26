# A cluster that comes to rest. Each confidential value contains CANARY, and each private name contains initech.
apiVersion: v1
kind: Namespace
metadata: {name: initech-shop, labels: {initech.example/team: initechpay}}
---
apiVersion: v1
kind: Secret
metadata: {name: initech-keys, namespace: initech-shop}
stringData: {password: CANARY-secret}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: initech-settings, namespace: initech-shop}
data: {url: CANARY-config}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: initech-high}
value: 1000
description: For initech's CANARY launch
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: initech-web
  namespace: initech-shop
  annotations: {kubernetes.io/change-cause: kubectl set env deploy/initech-web TOKEN=CANARY-cause}
spec:
  replicas: 3
  selector: {matchLabels: {app: initechweb}}
  template:
    metadata:
      labels: {app: initechweb}
      annotations: {checks.initech.example/web: '[{"password": "CANARY-annotation"}]'}
    spec:
      priorityClassName: initech-high
      terminationGracePeriodSeconds: 0
      tolerations: [{key: schedlab/emulated, operator: Exists}]
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: initech.example/rack, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: initechweb}}}
      containers:
        - name: initechweb
          image: registry.initech.example/web:v1
          command: [serve, --key=CANARY-command]
          args: [--token, CANARY-argument]
          env:
            - {name: INITECH_TOKEN, value: CANARY-env}
            - {name: INITECH_PASSWORD, valueFrom: {secretKeyRef: {name: initech-keys, key: password}}}
            - {name: INITECH_APP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}
          ports: [{name: initechhttp, containerPort: 80}]
          resources: {requests: {cpu: 250m, memory: "134217728"}}
          livenessProbe: {exec: {command: [check, CANARY-probe]}}
          readinessProbe:
            httpGet: {port: initechhttp, path: "/ready?key=CANARY-path", httpHeaders: [{name: Authorization, value: CANARY-header}]}
          lifecycle: {postStart: {exec: {command: [notify, CANARY-hook]}}}
---
apiVersion: v1
kind: Service
metadata: {name: initech-web, namespace: initech-shop}
spec: {selector: {app: initechweb}, ports: [{port: 80}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: initech-web, namespace: initech-shop}
spec: {minAvailable: 2, selector: {matchLabels: {app: initechweb}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: initech-disk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: initech-fast
  mountOptions: [password=CANARY-mount]
  csi: {driver: disks.initech.example, volumeHandle: initech-1, volumeAttributes: {initechkey: CANARY-attribute}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: initech-db, namespace: initech-shop}
spec:
  serviceName: initech-db
  selector: {matchLabels: {app: initechdb}}
  template:
    metadata: {labels: {app: initechdb}}
    spec:
      tolerations: [{key: schedlab/emulated, operator: Exists}]
      initContainers: [{name: initechinit, image: initech/db, args: [migrate, CANARY-init]}]
      containers:
        - {name: initechdb, image: initech/db, env: [{name: PASSWORD, value: CANARY-revision}], volumeMounts: [{name: initechdata, mountPath: /initech}]}
  volumeClaimTemplates:
    - metadata: {name: initechdata}
      spec: {accessModes: [ReadWriteOnce], storageClassName: initech-fast, resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: initech-agent, namespace: initech-shop}
spec:
  selector: {matchLabels: {app: initechagent}}
  template:
    metadata: {labels: {app: initechagent}}
    spec:
      tolerations: [{key: schedlab/emulated, operator: Exists}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: initech.example/generation, operator: Gt, values: ["9"]}]}]
      containers: [{name: initechagent, image: initech/agent, args: [--license=CANARY-daemon]}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: initech-report, namespace: initech-shop}
spec:
  completions: 2
  parallelism: 2
  completionMode: Indexed
  template:
    spec:
      restartPolicy: Never
      tolerations: [{key: schedlab/emulated, operator: Exists}]
      containers: [{name: initechreport, image: initech/report, command: [sh, -c, "echo CANARY-job; sleep 0.1"]}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: initech-broken, namespace: initech-shop}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      tolerations: [{key: schedlab/emulated, operator: Exists}]
      containers: [{name: initechbroken, image: initech/report, command: [sh, -c, "exit 3"]}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: initech-yearly, namespace: initech-shop}
spec:
  schedule: 0 0 1 JAN *
  timeZone: Europe/Paris
  suspend: true
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: initechyearly, image: initech/report, args: [CANARY-cron]}]
