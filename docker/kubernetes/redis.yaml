# One Redis, which has each write on disk before it answers. While it restarts, keyed requests get 503.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: idemproxy-redis
spec:
  serviceName: idemproxy-redis
  selector:
    matchLabels: {app: idemproxy-redis}
  template:
    metadata:
      labels: {app: idemproxy-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.4
          command: [redis-server]
          args: [--dir, /data, --appendonly, "yes", --appendfsync, always, --save, "",
                 --maxmemory, 512mb, --maxmemory-policy, noeviction, --requirepass, $(REDISCLI_AUTH)]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: idemproxy, key: store-password}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec:
              command: [redis-cli, -e, ping]
            periodSeconds: 2
          # Twice maxmemory, for the copy that rewrites the append-only file.
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: idemproxy-redis
spec:
  selector: {app: idemproxy-redis}
  ports:
    - {name: redis, port: 6379}
