apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 9
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: api}
      containers:
        - name: api
          image: registry.example.com/shop/api:5.0.3
          ports:
            - containerPort: 8080
          resources:
            requests: {cpu: 1, memory: 2Gi}
            limits: {memory: 2Gi}
