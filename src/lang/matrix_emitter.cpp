#include "tilewright/matrix_emitter.h"

#include "lang/warp_product.h"

namespace tilewright::lang {
namespace {

ir::Buffer node_of(const Buffer& buffer) { return Reference(buffer).buffer(); }

}  // namespace

MatrixEmitter::MatrixEmitter(const MatrixEmitterOptions& options, Here here)
    : product_(std::make_shared<WarpProduct>(options, here)) {}

int MatrixEmitter::threads() const { return product_->threads(); }
int MatrixEmitter::step_k() const { return product_->step_k(); }
int MatrixEmitter::a_slots() const { return product_->slots(WarpProduct::Matrix::A); }
int MatrixEmitter::b_slots() const { return product_->slots(WarpProduct::Matrix::B); }
int MatrixEmitter::c_slots() const { return product_->slots(WarpProduct::Matrix::C); }

void MatrixEmitter::load_a(const Buffer& registers, const Reference& tile, const Expr& k, const Expr& row,
                           Here here) const {
  product_->load(builder_at(here), WarpProduct::Matrix::A, node_of(registers),
                 {tile.buffer(), tile.subscripts()}, k, row);
}

void MatrixEmitter::load_b(const Buffer& registers, const Reference& tile, const Expr& k, const Expr& column,
                           Here here) const {
  product_->load(builder_at(here), WarpProduct::Matrix::B, node_of(registers),
                 {tile.buffer(), tile.subscripts()}, k, column);
}

void MatrixEmitter::multiply(const Buffer& a, const Buffer& b, const Buffer& c, Here here) const {
  product_->multiply(builder_at(here), {node_of(a), node_of(b), node_of(c)});
}

void MatrixEmitter::store(const Buffer& c, const Reference& target, const Expr& row, const Expr& column,
                          Here here) const {
  product_->store(builder_at(here), node_of(c), {target.buffer(), target.subscripts()}, row, column);
}

}  // namespace tilewright::lang
