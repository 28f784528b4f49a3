#include "compiler/variant.h"

#include "compiler/cache.h"
#include "emit/emit.h"
#include "support/diagnostics.h"

namespace tilewright::compiler {

Variant::Variant(const ir::Function& function, passes::LowerOptions options, const std::vector<int>& outputs)
    : options_(std::move(options)),
      lowered_(passes::lower(function, options_)),
      plan_(runtime::make_plan(lowered_, outputs)) {
  ensure(lowered_.parameters.size() == function.parameters.size() &&
             lowered_.symbols.size() == function.symbols.size(),
         "lowering keeps a function's parameters and symbols");
}

std::string Variant::source() const { return emit::emit_source(lowered_, target()); }

const toolchain::DeviceCode& Variant::code() {
  const std::lock_guard lock(mutex_);
  return code_while_locked();
}

const toolchain::DeviceCode& Variant::code_while_locked() {
  if (!code_) code_ = compile_cached(source(), target());
  return *code_;
}

const runtime::GpuModule& Variant::module_on(Device device) {
  runtime::check_device_runs(device, target());
  const std::lock_guard lock(mutex_);
  std::unique_ptr<runtime::GpuModule>& module = modules_[device.index];
  if (!module) module = runtime::load_module(plan_, code_while_locked(), target(), device);
  return *module;
}

const amdgcn::CodeObject& Variant::code_object() {
  const std::lock_guard lock(mutex_);
  if (!code_object_) code_object_.emplace(code_while_locked().binary);
  return *code_object_;
}

std::vector<std::string> Variant::remarks() {
  std::vector<std::string> all = lowered_.remarks;
  const std::lock_guard lock(mutex_);
  if (code_) all.insert(all.end(), code_->remarks.begin(), code_->remarks.end());
  return all;
}

}  // namespace tilewright::compiler
