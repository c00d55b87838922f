# Settings for idemproxy. A line that is commented out shows the default, unless it is marked as an example.
# `idemproxy --help` lists every option, and `idemproxy check --config FILE` validates this file.

# The API to protect.
upstream: http://127.0.0.1:3000

# Where clients connect. 0.0.0.0:8080 accepts other machines.
# listen: 127.0.0.1:8080

# Health checks, metrics and the records API. Keep it private.
# admin_listen: 127.0.0.1:9477
# admin_token_file: /etc/idemproxy/admin-token  # example

# SQLite serves one machine. Replicas on several need one Redis that they share.
store: sqlite:/var/lib/idemproxy/idemproxy.db
# store_password_file: /etc/idemproxy/redis-password  # example

# Encrypts stored responses. Make a key with: openssl rand -base64 32
# encryption_keys_file: /etc/idemproxy/keys  # example

# For a first roll-out, `observe` forwards everything and only counts what it would have done.
# mode: enforce

# methods: [POST, PATCH]
# key: optional
# ttl: 24h

# The first route that matches wins. * is one segment, and ** the rest of the path.
# routes:                    # example
#   - path: /v1/payments/**  # example
#     key: required          # example
#     remember: 90d          # example
