#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tilewright/language.h"

// Vector types. A vector is a run of scalar lanes, and a buffer of vectors is a buffer of scalars with one
// more axis. docs/vector-types.md gives the semantics.
namespace tilewright {

/// Any element type of at least 8 bits, at 1, 2, 4, 8 or 16 lanes.
class VectorType {
 public:
  /// Throws CompileError for any other.
  VectorType(DType element, int lanes);

  DType element() const { return element_; }
  int lanes() const { return lanes_; }
  /// Such as "bfloat16x4".
  std::string name() const;

  bool operator==(const VectorType&) const = default;

 private:
  DType element_;
  int lanes_;
};

/// An immutable vector that the device computes.
class Vector {
 public:
  /// The lanes take their common type.
  explicit Vector(std::vector<Expr> lanes);

  VectorType type() const;
  const std::vector<Expr>& lanes() const { return lanes_; }
  /// `lane` must provably be in range.
  Expr operator[](const Expr& lane) const;

 private:
  std::vector<Expr> lanes_;
};

Vector broadcast(const Expr& value, int lanes);
/// Lane by lane.
Vector cast(const Vector& value, VectorType type);
/// The same bytes as another type of the same total width. Lane 0 comes first, and lanes are little-endian.
Vector reinterpret(const Vector& value, VectorType type);

}  // namespace tilewright

namespace tilewright::lang {

/// Each adds the lanes to `shape` as its last axis, so `A(i, 2)` is lane 2 of the vector `A(i)`. Strides
/// count vectors.
Buffer tensor(std::string name, std::vector<Expr> shape, VectorType type, std::vector<Expr> strides = {},
              Here here = Here::current());
Buffer alloc_shared(std::string name, const std::vector<Expr>& shape, VectorType type,
                    Here here = Here::current());
Buffer alloc_local(std::string name, const std::vector<Expr>& shape, VectorType type,
                   Here here = Here::current());

/// `place` gives every index but the lane's.
Vector load(const Reference& place, Here here = Here::current());
/// Converts each lane.
void store(const Reference& place, const Vector& value, Here here = Here::current());
/// `value` as of now.
Vector let(const std::string& name, const Vector& value, Here here = Here::current());

}  // namespace tilewright::lang
