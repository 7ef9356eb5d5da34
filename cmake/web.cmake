# Bundles web/ into the one page that src/read/html/html.c embeds.

if(CMAKE_SCRIPT_MODE_FILE)
  execute_process(COMMAND esbuild --bundle --format=esm --charset=utf8 main.js
    OUTPUT_VARIABLE script COMMAND_ERROR_IS_FATAL ANY)
  file(READ page.css style)
  file(READ page.html page)
  string(REPLACE [[<link rel="stylesheet" href="page.css">]] "<style>\n${style}</style>"
    page "${page}")
  string(REPLACE [[<script type="module" src="main.js">]] "<script type=\"module\">\n${script}"
    page "${page}")
  file(WRITE ${page_file} "${page}")
  return()
endif()

set(page_file ${PROJECT_BINARY_DIR}/page.html)
file(GLOB_RECURSE web_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/web/*)
add_custom_command(OUTPUT ${page_file} DEPENDS ${web_files} ${CMAKE_CURRENT_LIST_FILE}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/web
  COMMAND ${CMAKE_COMMAND} -Dpage_file=${page_file} -P ${CMAKE_CURRENT_LIST_FILE})
set_source_files_properties(src/read/html/html.c PROPERTIES
  COMPILE_DEFINITIONS PI_PAGE_FILE="${page_file}" OBJECT_DEPENDS ${page_file})
