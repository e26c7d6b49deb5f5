/* The mark that tells the daemon's state folder from any other, even from a copy of it. */
#ifndef WARPQ_PROTO_FOLDER_MARK_H
#define WARPQ_PROTO_FOLDER_MARK_H

#include "proto/error.h"
#include "proto/id.h"

/* `fd` is the folder's lock file. */
enum status folder_mark_write(int fd, const char mark[ID_SIZE], struct error *err);

/* False if the file holds no mark, or is not the one that the mark was written to. */
bool folder_mark_read(int fd, char mark[ID_SIZE]);

#endif
