#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "idemproxy/core/time.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace idemproxy::store::sqlite {

/// What every call here throws. It unwinds a transaction, and never reaches a caller of the store.
struct Failure : std::runtime_error {
  Failure(const std::string& message, bool is_locked) : std::runtime_error(message), locked(is_locked) {}

  /// Another process has the file for now.
  bool locked;
};

/// A connection to a file that is ours, private and of this schema.
class Database {
 public:
  /// Creates the file if there is none. Waits up to `patience` for another process that is doing the same.
  Database(const std::string& path, Duration patience);

  sqlite3* handle() const { return handle_.get(); }
  void execute(const char* sql);
  /// Ends the transaction, if there is one.
  void roll_back();
  [[noreturn]] void fail() const;

 private:
  void prepare_file();
  bool has_schema();

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

class Statement {
 public:
  Statement(Database& database, const char* sql);

  /// The rows of one run. Its views last until it moves on.
  class Rows {
   public:
    explicit Rows(Statement& statement) : statement_(statement) {}
    Rows(const Rows&) = delete;
    Rows& operator=(const Rows&) = delete;
    ~Rows();

    bool next();
    std::int64_t integer(int column) const;
    std::string_view blob(int column) const;

   private:
    Statement& statement_;
  };

  /// Strings are bound as blobs, and must outlive the rows.
  template <class... Values>
  Rows query(const Values&... values) {
    [[maybe_unused]] int position = 0;
    (bind(++position, values), ...);
    return Rows(*this);
  }

  template <class... Values>
  void run(const Values&... values) {
    query(values...).next();
  }

 private:
  void bind(int position, std::int64_t number);
  void bind(int position, std::string_view bytes);

  Database& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

}  // namespace idemproxy::store::sqlite
