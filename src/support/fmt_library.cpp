// fmt's compiled half, built into our library so that neither a wheel nor a user's project links to fmt.
// Its header-only mode would do the same, but adds seconds to every file that formats a message.
#include <fmt/format-inl.h>

FMT_BEGIN_NAMESPACE
namespace detail {

template auto dragonbox::to_decimal(float) noexcept -> dragonbox::decimal_fp<float>;
template auto dragonbox::to_decimal(double) noexcept -> dragonbox::decimal_fp<double>;
template auto thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto decimal_point_impl<char>(locale_ref) -> char;
#if FMT_VERSION < 120000
template auto locale_ref::get<std::locale>() const -> std::locale;
#endif
#if FMT_VERSION / 10000 == 10
template void vformat_to(buffer<char>&, string_view, vformat_args<>::type, locale_ref);
#endif

}  // namespace detail
#if FMT_VERSION >= 120000
template auto locale_ref::get<std::locale>() const -> std::locale;
#endif
FMT_END_NAMESPACE
