#pragma once

#include "lang/builder.h"

namespace tilewright::lang {

/// A program's index function, evaluated at every point of a box. Points are numbered in row-major order.
class IndexTable {
 public:
  /// Throws CompileError unless the results are non-negative integers that depend on the point alone.
  IndexTable(const ir::Buffer& tile, std::vector<int64_t> box, const IndexFunction& function,
             SourceLocation where);

  int64_t points() const { return product(box_); }
  std::vector<int64_t> point(int64_t number) const;
  const std::vector<Expr>& variables() const { return variables_; }
  size_t results() const { return results_.size(); }

  /// Some of the results, read as a row-major index into the smallest box that holds all their values.
  struct Flat {
    Expr expression;
    std::vector<int64_t> values;
    int64_t size = 1;
  };
  /// Of results `first` to `last` - 1.
  Flat flatten(size_t first, size_t last) const;

  /// Throws CompileError, naming two points, if they have the same value.
  void require_one_to_one(const Flat& flat) const;

  /// Throws CompileError: "the layout of 'tile' ", then `fault`.
  [[noreturn]] void refuse(std::string_view fault) const;

 private:
  uint64_t value_at(const Expr& e, const std::vector<int64_t>& point) const;
  void check_result(const Expr& result) const;

  std::string name_;
  std::vector<int64_t> box_;
  SourceLocation where_;
  std::vector<Expr> variables_;
  std::vector<Expr> results_;
  /// [result][point].
  std::vector<std::vector<int64_t>> values_;
};

}  // namespace tilewright::lang
