#include "idemproxy/engine/random.hpp"

#include <openssl/rand.h>

#include <stdexcept>

namespace idemproxy::engine {

Id random_id() {
  // A call to the generator costs as much as a hundred ids from it.
  thread_local std::array<Id, 256> ids;
  thread_local std::size_t left = 0;
  if (left == 0) {
    if (RAND_bytes(reinterpret_cast<unsigned char*>(ids.data()), sizeof ids) != 1) {
      throw std::runtime_error("the system gives no random numbers");
    }
    left = ids.size();
  }
  return ids[--left];
}

}  // namespace idemproxy::engine
