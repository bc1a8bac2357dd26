apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  replicas: 3
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: search}
      containers:
        - name: search
          image: registry.example.com/shop/search:1.9.0
          ports:
            - containerPort: 8080
          resources:
            requests: {cpu: 3, memory: 12Gi}
            limits: {memory: 12Gi}
