# Adds the proxy to each Deployment with the label `idemproxy: sidecar`. It needs Kubernetes 1.30 or later.
#
# Kubernetes stops a sidecar after the app, which would cut the requests that are running. So when a pod is deleted:
#     0 s  a hook tells the proxy to stop, and another holds the app back
#    10 s  shutdown_delay is over: the proxy stops accepting
#    70 s  shutdown_timeout is over: the proxy has ended, or does within store_timeout
#    75 s  the app gets its SIGTERM
#   105 s  whatever is left is killed
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: idemproxy
    files: [idemproxy.yaml]
patches:
  - target: {kind: Deployment, labelSelector: idemproxy=sidecar}
    path: proxy.yaml
  - target: {kind: Deployment, labelSelector: idemproxy=sidecar}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/lifecycle
        value: {preStop: {sleep: {seconds: 75}}}
      - op: add
        path: /spec/template/spec/terminationGracePeriodSeconds
        value: 105
