#include "support/redis_server.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <utility>

namespace idemproxy::test {
namespace {

bool read_redis_reply(Socket& socket, std::vector<std::string>& items) {
  for (long left = 1; left > 0; --left) {
    const std::optional<std::string> line = socket.read_until("\r\n");
    if (!line) return false;
    const std::string rest = line->substr(1);
    if (line->starts_with('*')) {
      left += std::max(std::stol(rest), 0L);
    } else if (*line == "$-1") {
      items.emplace_back();
    } else if (line->starts_with('$')) {
      items.push_back(socket.read(std::stoul(rest)));
      socket.read(2);
    } else {
      items.push_back(line->starts_with('-') ? *line : rest);
    }
  }
  return true;
}

std::optional<std::vector<std::string>> call_redis(Socket& socket, const Arguments& words) {
  std::string request = "*" + std::to_string(words.size()) + "\r\n";
  for (const std::string& word : words) request += "$" + std::to_string(word.size()) + "\r\n" + word + "\r\n";
  std::vector<std::string> items;
  if (!socket.send(request) || !read_redis_reply(socket, items)) return std::nullopt;
  return items;
}

}  // namespace

RedisServer::RedisServer(Arguments arguments, const std::string& config) : arguments_(std::move(arguments)) {
  files_.write("redis.conf", "save \"\"\n" + config + "\n");
  restart();
}

void RedisServer::restart() {
  const char* const chosen = std::getenv("IDEMPROXY_TEST_REDIS_SERVER");
  const std::string program = chosen != nullptr ? chosen : "redis-server";
  const Arguments place = {"--bind", address().host, "--port", std::to_string(port())};
  process_.emplace(Arguments{program, files_.file("redis.conf")} + place + arguments_,
                   ProcessOptions{.directory = files_.path()});
  const auto settled = [this] {
    const auto reply = ask({"PING"});
    return !process_->running() || (reply && !reply->front().starts_with("-LOADING"));
  };
  if (!wait_until(settled) || !process_->running()) {
    throw std::runtime_error(program + " is not installed or did not start:\n" + process_->out() + process_->err());
  }
}

std::optional<std::vector<std::string>> RedisServer::ask(const Arguments& words) const {
  Socket socket = Socket::connect(address());
  const auto option = std::ranges::find(arguments_, "--requirepass");
  if (option != arguments_.end()) call_redis(socket, {"AUTH", *(option + 1)});
  return call_redis(socket, words);
}

std::vector<std::string> RedisServer::items(const Arguments& words) const {
  auto reply = ask(words);
  if (!reply) throw std::runtime_error("Redis did not answer " + words.front());
  return std::move(*reply);
}

std::string RedisServer::command(const Arguments& words) const {
  std::string text;
  for (const std::string& item : items(words)) text += item + "\n";
  if (!text.empty()) text.pop_back();
  return text;
}

}  // namespace idemproxy::test
