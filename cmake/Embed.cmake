# Run with -P. Writes OUTPUT, the table that server/web/files.h declares, from the FILES under ROOT.
set(rows "")
set(texts "")
set(index 0)
foreach(path IN LISTS FILES)
  file(RELATIVE_PATH name ${ROOT} ${path})
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND texts "static const unsigned char text${index}[] = {${bytes}0};\n")
  string(APPEND rows "    {\"${name}\", (const char *)text${index}},\n")
  math(EXPR index "${index} + 1")
endforeach()
file(WRITE ${OUTPUT}
  "#include \"server/web/files.h\"\n${texts}const struct web_file web_files[] = {\n${rows}    {0},\n};\n")
