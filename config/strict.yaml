# Strict behaviour: every write has a key, a retry is the same bytes, and no error is stored.
#
#   idemproxy --config config/strict.yaml

upstream: http://127.0.0.1:3000
dialect: ietf

methods: [POST, PUT, PATCH, DELETE]
key: required
fingerprint: raw
# A duplicate of a running request gets 409 at once.
wait: 0s

# An error frees its key, and the retry runs again. That is safe only if the API has rolled back before it answers
# with any of these. If a gateway stands between, its 502 and 504 promise no such thing: list 4xx and 500 alone.
release_statuses: [4xx, 5xx]
