#include <unistd.h>

#include "idemproxy/app/run.hpp"

int main(int argc, char** argv) {
  std::vector<std::string> environment;
  for (char** variable = environ; *variable != nullptr; ++variable) environment.emplace_back(*variable);
  return idemproxy::app::run({argv + 1, argv + argc}, environment);
}
