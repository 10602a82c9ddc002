cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(Weritas)

# example.org stands in until the project has a public address.
set(EXTENSION_HOMEPAGE "https://example.org/SlicerWeritas")
set(EXTENSION_CONTRIBUTORS "The Weritas authors")
set(EXTENSION_DESCRIPTION "Outlines the prostate in T2 MRI, learns other organs from a few outlined scans, and takes corrections by the click. For research only. It implements published methods, on which their authors may hold patents. No patent clearance has been done.")
set(EXTENSION_ICONURL "https://example.org/SlicerWeritas/Resources/Weritas.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/SlicerWeritas/Resources/Screenshots/segment-correct.png")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(WeritasSegment)
add_subdirectory(WeritasTrain)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
