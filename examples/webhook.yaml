# Registers examples/webhook.py, which must be listening on port 8443.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: gpu-scheduler}
webhooks:
  - name: scheduler.gpu.example.com
    clientConfig: {url: "http://127.0.0.1:8443/mutate"}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gpu-team}
webhooks:
  - name: team.gpu.example.com
    clientConfig: {url: "http://127.0.0.1:8443/validate"}
    rules: [{apiGroups: [batch], apiVersions: [v1], operations: [CREATE], resources: [jobs]}]
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 5
