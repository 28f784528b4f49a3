# cmake -DROOT=folder -DFILES=list -DOUTPUT=file.cpp -P embed.cmake
# Writes the definition of `shipped_file`, which src/support/shipped.h declares.
set(cases "")
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH name "${ROOT}" "${file}")
  file(READ "${file}" bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND cases "  if (path == \"${name}\") return \"${bytes}\";\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"support/diagnostics.h\"
#include \"support/shipped.h\"

std::string_view tilewright::shipped_file(std::string_view path) {
${cases}  internal_error(std::string(path) + \" is not built in\");
}
")
