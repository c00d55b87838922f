"""Real proxies, stores and an upstream under load and faults, judged by the upstream's ledger."""
