# cmake -DLIBRARY= -DDESTINATION= -DPATCHELF= -P PrivateCopy.cmake
#
# Copies a library and its dependencies under names of their own. The loader matches libraries by
# name, so loading the system's liblzma would replace the one that the host program ships.
set(CMAKE_GET_RUNTIME_DEPENDENCIES_PLATFORM linux+elf)
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${LIBRARY} RESOLVED_DEPENDENCIES_VAR dependencies
     PRE_EXCLUDE_REGEXES "^(libc|libdl|libpthread|libgcc_s)\\.so" "^ld-linux")

function(private_name path result)
  get_filename_component(stem ${path} NAME_WE)
  set(${result} ${stem}-vramscope.so PARENT_SCOPE)
endfunction()

file(MAKE_DIRECTORY ${DESTINATION})
foreach(original ${LIBRARY} ${dependencies})
  private_name(${original} name)
  set(copy ${DESTINATION}/${name})
  file(COPY_FILE ${original} ${copy})
  execute_process(COMMAND ${PATCHELF} --set-soname ${name} ${copy} COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${PATCHELF} --force-rpath --set-rpath $ORIGIN ${copy}
                  COMMAND_ERROR_IS_FATAL ANY)
  foreach(dependency ${dependencies})
    get_filename_component(needed ${dependency} NAME)
    private_name(${dependency} replacement)
    execute_process(COMMAND ${PATCHELF} --replace-needed ${needed} ${replacement} ${copy}
                    COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
endforeach()
