# Joins the files of web/ into the one page that src/read/html/html.c embeds.
#
# The modules become one script, main.js last, without their imports. So an import must fit on one
# line and keep its names, and top-level names must differ between modules.

set(web ${PROJECT_SOURCE_DIR}/web)
file(GLOB modules CONFIGURE_DEPENDS ${web}/*.js)
list(REMOVE_ITEM modules ${web}/main.js)
list(APPEND modules ${web}/main.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${modules} ${web}/page.html ${web}/page.css)

set(script "")
foreach(module ${modules})
  file(READ ${module} text)
  string(APPEND script "\n${text}")
endforeach()
string(REGEX REPLACE "\nimport [^\n]*" "" script "${script}")

file(READ ${web}/page.css style)
file(READ ${web}/page.html page)
string(REPLACE [[<link rel="stylesheet" href="page.css">]] "<style>\n${style}</style>"
  page "${page}")
string(REPLACE [[<script type="module" src="main.js">]] "<script type=\"module\">${script}"
  page "${page}")

# The copy keeps its time unless the text changes.
set(page_file ${PROJECT_BINARY_DIR}/page.html)
file(WRITE ${page_file}.new "${page}")
configure_file(${page_file}.new ${page_file} COPYONLY)
set_source_files_properties(src/read/html/html.c PROPERTIES
  COMPILE_DEFINITIONS PI_PAGE_FILE="${page_file}" OBJECT_DEPENDS ${page_file})
