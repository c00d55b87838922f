add_suite(core idemproxy_async)
