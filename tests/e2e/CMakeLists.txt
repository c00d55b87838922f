add_suite(e2e test_support OpenSSL::Crypto SQLite::SQLite3 ZLIB::ZLIB)
add_dependencies(e2e_tests idemproxy)
