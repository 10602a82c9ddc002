# Slicer passes the description on unquoted, as one argument (SlicerExtensionCPack.cmake).
function(describe)
  cmake_parse_arguments(MY "" "EXTENSION_DESCRIPTION" "" ${ARGN})
  file(WRITE "${CMAKE_BINARY_DIR}/description.txt" "${MY_EXTENSION_DESCRIPTION}")
endfunction()

describe(EXTENSION_DESCRIPTION ${EXTENSION_DESCRIPTION})
