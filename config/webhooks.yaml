# A receiver of webhooks: senders deliver an event at least once, and the handler sees it once.
#
#   idemproxy --config config/webhooks.yaml

upstream: http://127.0.0.1:3000
namespace: webhooks

# Longer than the senders go on redelivering.
ttl: 7d
# Senders give up on a slow answer and deliver again, so a duplicate does not wait long.
wait: 2s

# The handlers must answer a bad signature with 401 or 403. Those free the key, so that a forged delivery cannot
# use up the id of a real event. With `scope: operation`, two senders may use the same id.
routes:
  - path: /webhooks/billing
    key: required
    scope: operation
    key_from: json:/id
    # The sender counts its tries in the body.
    fingerprint_ignore: [/delivery_attempt]
    # This handler rolls back before it answers 500, and wants the event again.
    release_statuses: [500]

  - path: /webhooks/shipping
    key: required
    scope: operation
    key_from: header:Webhook-Id
