"""The example clients place orders through two replicas on one Redis, and one replica is killed on the way."""
