# The library `protocols`: C for gRPC's messages, which is generated into the build folder.

set(schema_folder ${PROJECT_SOURCE_DIR}/src/api/grpc/proto)
set(generator ${PROJECT_SOURCE_DIR}/scripts/generate-protocols)
set(generated_folder ${PROJECT_BINARY_DIR}/generated)

file(GLOB_RECURSE schemas CONFIGURE_DEPENDS ${schema_folder}/*.proto)
set(generated ${generated_folder}/descriptors.inc)
foreach(schema ${schemas})
    file(RELATIVE_PATH name ${schema_folder} ${schema})
    cmake_path(REMOVE_EXTENSION name)
    list(APPEND generated ${generated_folder}/${name}.pb-c.c ${generated_folder}/${name}.pb-c.h)
endforeach()

add_custom_command(OUTPUT ${generated} DEPENDS ${schemas} ${generator}
    COMMAND ${generator} ${schema_folder} ${generated_folder}
    COMMENT "Generating C from the .proto files" VERBATIM)
add_library(protocols STATIC ${generated})
target_include_directories(protocols SYSTEM PUBLIC ${generated_folder})
target_link_libraries(protocols PUBLIC PkgConfig::libprotobuf-c)
