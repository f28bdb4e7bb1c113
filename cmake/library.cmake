# The installable C++ library, flashmmd::flashmmd: the CPU engines behind one public header.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(GLOB library_sources CONFIGURE_DEPENDS csrc/library/*.cpp)
target_sources(flashmmd_cpu PRIVATE ${library_sources})
target_include_directories(flashmmd_cpu PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc/library/include>
                                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(flashmmd_cpu PUBLIC cxx_std_17)
set_target_properties(flashmmd_cpu PROPERTIES EXPORT_NAME flashmmd OUTPUT_NAME flashmmd)
add_library(flashmmd::flashmmd ALIAS flashmmd_cpu)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/flashmmd)
install(TARGETS flashmmd_cpu EXPORT flashmmdTargets)
install(DIRECTORY csrc/library/include/ TYPE INCLUDE)
install(EXPORT flashmmdTargets NAMESPACE flashmmd:: DESTINATION ${package_folder})
configure_file(cmake/flashmmdConfig.cmake.in flashmmdConfig.cmake @ONLY)
write_basic_package_version_file(flashmmdConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/flashmmdConfig.cmake ${PROJECT_BINARY_DIR}/flashmmdConfigVersion.cmake
        DESTINATION ${package_folder})
