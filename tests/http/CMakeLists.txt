add_suite(http idemproxy_http)
