#include "commands/scene.hpp"

#include <sstream>

namespace idemproxy::test {

Scene::Scene() {
  upstream.script([](Exchange& exchange) {
    if (exchange.request.target.starts_with("/lost/")) return exchange.close();
    exchange.reply();
  });
}

void Scene::write_settings(const std::string& lines) const {
  folder.write("settings.yaml", "upstream: " + upstream.url() + "\nstore: " + store + "\n" + lines + "\n");
}

void Scene::start(const std::string& lines, const ProcessOptions& options) {
  write_settings(lines);
  proxy.emplace(Arguments{"--config", folder.file("settings.yaml")}, options);
}

Finished Scene::command(const Arguments& arguments, const ProcessOptions& options) const {
  return run_idemproxy(arguments + Arguments{"--config", folder.file("settings.yaml")}, options);
}

Response Scene::api(const std::string& method, const std::string& target, const std::string& body) const {
  return proxy->admin(
      {.method = method, .target = target, .headers = {{"Authorization", "Bearer s3cret"}}, .body = body});
}

Scene::Attempt Scene::place(const Request& request) {
  EXPECT_NE(proxy->send(request).status, 0);
  const Request seen = upstream.last();
  return {seen.header("X-Idempotency-Reference"), seen.header("X-Idempotency-Attempt"), request};
}

Scene::Attempt Scene::lose(const std::string& key, const std::string& path) { return place(keyed(key).to(path)); }

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace idemproxy::test
