# A stand-in for your service. Each replica keeps a ledger of its own, so none can be the reconcile_url.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
  labels:
    idemproxy: sidecar
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: orders
          image: idemproxy-example
          # It listens on loopback, so that nothing goes around the proxy: not even this probe.
          readinessProbe:
            httpGet: {path: /v1/ledger, port: 8080}
            periodSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: ledger, mountPath: /data}
      volumes:
        - {name: ledger, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: orders
spec:
  selector: {app: orders}
  ports:
    - {name: http, port: 80, targetPort: 8080}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: orders
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: orders}
