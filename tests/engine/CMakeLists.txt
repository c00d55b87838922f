add_suite(engine idemproxy_engine)
