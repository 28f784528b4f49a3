#include <fmt/core.h>

#include <cctype>

#include "migrate/rewrite.h"
#include "migrate/support_files.h"

namespace tilewright::migrate {
namespace {

bool has_prefix(std::string_view name, std::string_view prefix) {
  return name.size() > prefix.size() && name.starts_with(prefix) &&
         std::isupper(static_cast<unsigned char>(name[prefix.size()])) != 0;
}

bool belongs_to_compiler(std::string_view name) {
  for (const char* prefix : {"__builtin_", "__has_", "__atomic_", "__sync_", "__is_"}) {
    if (name.starts_with(prefix)) return true;
  }
  return among(name,
               "__attribute__ __attribute __asm __asm__ __volatile __volatile__ __typeof __typeof__ "
               "__declspec __alignof __alignof__ __extension__ __VA_OPT__ __VA_ARGS__ __restrict__ "
               "__restrict __pragma __aligned__ __vector_size__ __int128");
}

bool is_in_groups(const Stream& tokens, int at) {
  return tokens[at - 1] == "::" && among(tokens[at - 2].text, "cg cooperative_groups");
}

bool looks_like_cuda(const Rewrite& rewrite, int at) {
  if (is_in_groups(rewrite.tokens, at)) return true;
  const std::string_view name = rewrite.tokens[at].text;
  const Token& next = rewrite.tokens[at + 1];
  for (const char* prefix :
       {"cuda", "cu", "cublas", "cudnn", "cufft", "curand", "cusparse", "nccl", "nvtx"}) {
    if (has_prefix(name, prefix)) return true;
  }
  if (next == "::") return among(name, "cub thrust cute cutlass cuda");
  if (name.starts_with("__nv_") || name.starts_with("curand_") || name == "CUtensorMap") return true;
  if (next != "(" && (rewrite.tokens.angle(at + 1) != 1 || name.ends_with("__"))) return false;
  if (name.starts_with("__")) return !belongs_to_compiler(name);
  return rewrite.on_device[at] && (has_prefix(name, "atomic") ||
                                   among(name, "clock clock64 malloc free tex1D tex1Dfetch tex2D tex3D"));
}

bool is_qualified(const Stream& tokens, int at) {
  if (is_in_groups(tokens, at)) return false;
  return among(tokens[at - 1].text, ". -> :: ##");
}

void check_name(const Rewrite& rewrite, int at, Names& reported) {
  const Token& token = rewrite.tokens[at];
  if (!looks_like_cuda(rewrite, at) || is_qualified(rewrite.tokens, at) || rewrite.tokens[at + 1] == "##")
    return;
  if (is_provided(token.text) || rewrite.program.declared.contains(token.text)) return;
  if (rewrite.program.macros.defines(token.text) || !reported.insert(token.text).second) return;
  rewrite.report(Finding::kUntranslated, token.line, fmt::format("{} has no translation", token.text));
}

/// Whether this is one of the first arguments of a call such as cudaMemcpyToSymbol, which takes the symbol
/// itself.
bool is_copied(const Stream& tokens, int at) {
  for (int before = at - 2; before > at - 8; --before) {
    if (tokens[before].text.starts_with("cudaMemcpy")) return true;
  }
  return false;
}

void rewrite_symbol(const Rewrite& rewrite, int at, bool may_run_on_device) {
  const Stream& tokens = rewrite.tokens;
  const std::string_view name = tokens[at].text;
  if (!rewrite.symbols.contains(name) && !rewrite.program.symbols.contains(name)) return;
  const bool measured = tokens[at - 1] == "sizeof" || (tokens[at - 1] == "(" && tokens[at - 2] == "sizeof");
  const bool declared = precedes_declared_name(tokens[at - 1]) ||
                        (tokens[at - 1] == "*" && tokens[at - 2].is_name() && tokens[at + 1] == "=");
  if (!measured && (!may_run_on_device || declared || is_qualified(tokens, at) || is_copied(tokens, at)))
    return;
  if (rewrite.macro != nullptr &&
      (tokens[at - 1] == "#" || tokens[at + 1] == "##" || rewrite.macro->has_parameter(name)))
    return;
  rewrite.edits.replace(tokens[at], fmt::format("tw_ref({})", name));
}

/// A loop that polls memory, as in `while (atomicCAS(lock, 0, 1))`, or an acquiring load in PTX.
bool polls(const Stream& tokens, int at) {
  if (tokens[at].kind == Token::kString) {
    const size_t load = tokens[at].text.find("ld.");
    return load != std::string_view::npos && tokens[at].text.find(".acquire", load) != std::string_view::npos;
  }
  if (tokens[at] != "while" || tokens[at + 1] != "(") return false;
  for (int i = at + 2; i < tokens.partner(at + 1) && i < at + 32; ++i) {
    if (has_prefix(tokens[i].text, "atomic") || tokens[i] == "volatile") return true;
  }
  return false;
}

}  // namespace

void rewrite_names(Rewrite& rewrite) {
  const Stream& tokens = rewrite.tokens;
  Names reported;
  for (int at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    const bool may_run_on_device = rewrite.on_device[at] || (rewrite.macro != nullptr && rewrite.has_header);
    if (may_run_on_device && polls(tokens, at)) {
      rewrite.report(
          Finding::kWarning, token.line,
          "if this waits for another warp or block, it can hang: a SYCL device need not run them at "
          "the same time");
    }
    if (!token.is_name()) continue;
    if (token == "printf" && may_run_on_device && tokens[at + 1] == "(") {
      const bool standard = tokens[at - 1] == "::" && tokens[at - 2] == "std";
      if (standard) rewrite.edits.remove(tokens[at - 2]);
      if (standard || !is_qualified(tokens, at)) rewrite.edits.replace(token, "tw_printf");
    } else if (token == "__noinline__" && tokens[at - 1] != "(") {
      // The standard library uses this name, so it cannot be a macro.
      rewrite.edits.remove(token);
    } else if (token == "_Pragma" && tokens[at + 2].text.starts_with("\"unroll") && tokens[at + 3] == ")") {
      for (int i = at; i < at + 4; ++i) rewrite.edits.remove(tokens[i]);
    } else {
      rewrite_symbol(rewrite, at, may_run_on_device);
      check_name(rewrite, at, reported);
    }
  }
}

}  // namespace tilewright::migrate
