# The settings of the two proxies in compose.yaml. Add your routes here.
upstream: http://orders:3000
reconcile_url: http://orders:3000/v1/reconcile
store: redis://redis:6379
access_log: text
