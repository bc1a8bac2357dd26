# The test adds this folder to the chart that `helm create` makes.
{{- $pod := `{restartPolicy: Never, containers: [{name: main, image: "task:1", command: [sh, -c, "%s"]}]}` }}
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade,pre-rollback", helm.sh/hook-delete-policy: before-hook-creation}
spec:
  backoffLimit: 0
  template: {spec: {{ printf $pod (.Values.migration | default "sleep 1") }}}
---
apiVersion: v1
kind: Pod
metadata:
  name: farewell
  annotations: {helm.sh/hook: post-delete}
spec: {{ printf $pod "sleep 1" }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: seed}
spec:
  template: {spec: {{ printf $pod "sleep 2" }}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: {{ .Release.Name }}}
provisioner: disks.example.com
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  storageClassName: {{ .Release.Name }}
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: example.com/v1
kind: Gizmo
metadata: {name: gizmo}
spec: {release: "{{ .Release.Revision }}"}
