/* The text files in this folder's subfolders, which the build puts inside the daemon. */
#ifndef WARPQ_SERVER_WEB_FILES_H
#define WARPQ_SERVER_WEB_FILES_H

struct web_file {
    const char *name; /* Such as "static/index.html". */
    const char *text;
};

/* It ends with an empty row. */
extern const struct web_file web_files[];

/* NULL if that subfolder has no such file. */
const char *web_file_text(const char *folder, const char *name);

#endif
