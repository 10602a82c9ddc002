set(MODULE_NAME WeritasSegment)

# Slicer leaves out any file that is not listed, so the lists come from the folders.
file(GLOB_RECURSE MODULE_PYTHON_SCRIPTS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS
  WeritasLib/*.py weritas/*.py)
file(GLOB_RECURSE MODULE_PYTHON_RESOURCES RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS
  Resources/* weritas/*.pyi weritas/*.weritas weritas/*.md weritas/*.html weritas/*.txt)

slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_NAME}.py ${MODULE_PYTHON_SCRIPTS}
  RESOURCES ${MODULE_PYTHON_RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ${MODULE_NAME}.py)
endif()
