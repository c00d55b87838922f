#include "support/message.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <sstream>

namespace idemproxy::test {
namespace {

bool same_name(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

bool is_chunked(const Headers& headers) { return same_name(headers.get("Transfer-Encoding"), "chunked"); }

bool has_no_body(int status) { return status < 200 || status == 204 || status == 304; }

std::string lines_of(const Headers& headers) {
  std::ostringstream text;
  for (const auto& [name, value] : headers) text << name << ": " << value << "\r\n";
  return text.str() + "\r\n";
}

template <class Message>
std::string after_first_line(const Message& message, bool wants_length) {
  Headers headers = message.headers;
  if (!headers.has("Transfer-Encoding") && !headers.has("Content-Length")) {
    if (!message.trailers.empty()) {
      headers.emplace_back("Transfer-Encoding", "chunked");
    } else if (wants_length) {
      headers.emplace_back("Content-Length", std::to_string(message.body.size()));
    }
  }
  if (!is_chunked(headers)) return lines_of(headers) + message.body;
  return lines_of(headers) + (message.body.empty() ? "" : chunk(message.body)) + "0\r\n" + lines_of(message.trailers);
}

bool read_fields(Socket& socket, Headers& headers) {
  while (const std::optional<std::string> line = socket.read_until("\r\n")) {
    if (line->empty()) return true;
    const std::size_t colon = line->find(':');
    if (colon == std::string::npos) return false;
    headers.emplace_back(line->substr(0, colon),
                         line->substr(std::min(line->find_first_not_of(' ', colon + 1), line->size())));
  }
  return false;
}

template <class Message>
bool read_framed_body(Socket& socket, Message& message) {
  if (!is_chunked(message.headers)) {
    const std::size_t size = std::strtoull(message.header("Content-Length").c_str(), nullptr, 10);
    message.body += socket.read(size - message.body.size());
    return message.body.size() == size;
  }
  while (const std::optional<std::string> data = read_chunk(socket)) {
    if (data->empty()) return read_fields(socket, message.trailers);
    message.body += *data;
  }
  return false;
}

}  // namespace

std::vector<std::string> Headers::all(std::string_view name) const {
  std::vector<std::string> values;
  for (const Header& header : *this) {
    if (same_name(header.first, name)) values.push_back(header.second);
  }
  return values;
}

std::string Headers::get(std::string_view name) const {
  const std::vector<std::string> values = all(name);
  return values.empty() ? "" : values.front();
}

void Headers::remove(std::string_view name) {
  std::erase_if(*this, [name](const Header& header) { return same_name(header.first, name); });
}

Request Request::with(const std::string& name, const std::string& value) const {
  Request copy = *this;
  copy.headers.remove(name);
  copy.headers.emplace_back(name, value);
  return copy;
}

Request Request::to(std::string other_target) const {
  Request copy = *this;
  copy.target = std::move(other_target);
  return copy;
}

std::string Request::text() const {
  return method + " " + target + " " + version + "\r\n" + (headers.has("Host") ? "" : "Host: api.test\r\n") +
         after_first_line(*this, !body.empty() || method == "POST");
}

std::string Response::text() const {
  return "HTTP/1.1 " + std::to_string(status) + " Scripted\r\n" + after_first_line(*this, !has_no_body(status));
}

std::string Response::json(std::string_view name) const {
  const std::string label = "\"" + std::string(name) + "\":";
  const std::size_t found = body.find(label);
  if (found == std::string::npos) return "";
  const std::size_t start = body.find_first_not_of(' ', found + label.size());
  if (start == std::string::npos) return "";
  if (body[start] != '"') return body.substr(start, body.find_first_of(",}] \n", start) - start);
  std::string value;
  for (std::size_t at = start + 1; at < body.size() && body[at] != '"'; ++at) {
    if (body[at] == '\\') ++at;
    value += body[at];
  }
  return value;
}

std::ostream& operator<<(std::ostream& out, const Response& response) {
  if (response.status == 0) return out << "no response";
  return out << response.status << (response.complete ? "\n" : " (cut short)\n") << lines_of(response.headers)
             << response.body.substr(0, 600);
}

Request get(std::string target) { return {.target = std::move(target)}; }

Request keyed(const std::string& key, std::string body) {
  return {"POST", "/orders", {{"Content-Type", "application/json"}, {"Idempotency-Key", key}}, std::move(body)};
}

std::string chunk(std::string_view data) {
  std::ostringstream text;
  text << std::hex << data.size() << "\r\n" << data << "\r\n";
  return text.str();
}

bool read_head(Socket& socket, Request& request) {
  const std::optional<std::string> line = socket.read_until("\r\n");
  if (!line) return false;
  std::istringstream(*line) >> request.method >> request.target >> request.version;
  return read_fields(socket, request.headers);
}

bool read_body(Socket& socket, Request& request) { return read_framed_body(socket, request); }

Response read_response_head(Socket& socket) {
  Response response;
  for (;;) {
    const std::optional<std::string> line = socket.read_until("\r\n");
    if (!line || !line->starts_with("HTTP/1.") || !read_fields(socket, response.headers)) return response;
    const int status = std::stoi(line->substr(9, 3));
    if (status >= 200 || status == 101) {
      response.status = status;
      return response;
    }
    response.interim.push_back({status, std::exchange(response.headers, {})});
  }
}

std::optional<std::string> read_chunk(Socket& socket) {
  const std::optional<std::string> line = socket.read_until("\r\n");
  if (!line || line->find_first_of("0123456789abcdefABCDEF") != 0) return std::nullopt;
  const std::size_t size = std::stoul(*line, nullptr, 16);
  std::string data = socket.read(size);
  if (size != 0 && socket.read(2) != "\r\n") return std::nullopt;
  return data;
}

void read_body(Socket& socket, Response& response) {
  if (has_no_body(response.status)) {
    response.complete = response.status != 0;
  } else if (is_chunked(response.headers) || response.headers.has("Content-Length")) {
    response.complete = read_framed_body(socket, response);
  } else {
    for (std::string bytes; !(bytes = socket.read_some()).empty();) response.body += bytes;
    response.complete = !socket.was_reset() && socket.ends();
  }
}

Response read_response(Socket& socket) {
  Response response = read_response_head(socket);
  read_body(socket, response);
  return response;
}

Response round_trip(Socket& socket, const Request& request) {
  socket.send(request.text());  // A server may answer without reading it all.
  if (request.method != "HEAD") return read_response(socket);
  Response response = read_response_head(socket);
  response.complete = response.status != 0;
  return response;
}

Response fetch(const Address& address, const Request& request) {
  Socket socket = Socket::connect(address);
  return round_trip(socket, request);
}

}  // namespace idemproxy::test
