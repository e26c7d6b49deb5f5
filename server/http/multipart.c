#include "server/http/multipart.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

/* The most that the parser holds back, and the longest line of a part's headers. */
#define PARSER_BYTES (SPOOL_SLACK_BYTES / 4)

struct multipart {
    struct MHD_PostProcessor *parser; /* NULL once the body is refused. */
    struct spool *spool;
    char *name; /* Of the part at hand; NULL before the first. */
    bool is_file, has_bytes;
};

bool multipart_is_sent(struct MHD_Connection *connection)
{
    static const char form[] = MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA;
    const char *type =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_TYPE);
    return type && strncasecmp(type, form, strlen(form)) == 0 && strstr(type, "boundary=");
}

static void refuse(struct multipart *multipart, const char *cause)
{
    struct error refusal;
    error_set(&refusal, WQ_MALFORMED, "the body is not a valid form: %s", cause);
    spool_refuse(multipart->spool, &refusal);
}

static enum MHD_Result on_piece(void *context, enum MHD_ValueKind kind, const char *name,
                                const char *file_name, const char *media_type, const char *encoding,
                                const char *bytes, uint64_t offset, size_t size)
{
    (void)kind, (void)media_type;
    struct multipart *multipart = context;
    if (!name) {
        refuse(multipart, "a part has no name=\"...\", in quotes, in its Content-Disposition");
        return MHD_NO;
    }
    if (encoding &&
        (!strcasecmp(encoding, "base64") || !strcasecmp(encoding, "quoted-printable"))) {
        refuse(multipart, "a part has a Content-Transfer-Encoding; send its bytes as they are");
        return MHD_NO;
    }
    /* When a read ends just after a part's headers, the parser gives an empty piece at offset 0,
     * and then the first bytes at offset 0 again. */
    bool continues = offset > 0 || (multipart->name && !multipart->has_bytes && size > 0 &&
                                    multipart->is_file == (file_name != NULL) &&
                                    strcmp(multipart->name, name) == 0);
    if (!continues) {
        free(multipart->name);
        multipart->name = text_duplicate(name);
        multipart->is_file = file_name != NULL;
        spool_begin_field(multipart->spool, name, multipart->is_file);
    }
    multipart->has_bytes = offset + size > 0;
    spool_append(multipart->spool, bytes, size);
    return MHD_YES;
}

struct multipart *multipart_begin(struct MHD_Connection *connection, struct spool *spool)
{
    struct multipart *multipart = NEW(struct multipart);
    multipart->spool = spool;
    multipart->parser = MHD_create_post_processor(connection, PARSER_BYTES, on_piece, multipart);
    if (!multipart->parser)
        refuse(multipart, "the boundary in its Content-Type is empty or too long");
    return multipart;
}

void multipart_feed(struct multipart *multipart, const char *bytes, size_t size)
{
    if (!multipart->parser || MHD_post_process(multipart->parser, bytes, size) == MHD_YES)
        return;
    refuse(multipart, "a boundary or a part's headers are garbled, or text follows its end");
    MHD_destroy_post_processor(multipart->parser);
    multipart->parser = NULL;
}

void multipart_end(struct multipart *multipart)
{
    if (multipart->parser && MHD_destroy_post_processor(multipart->parser) != MHD_YES)
        refuse(multipart, "it ends before its closing boundary");
    /* To the parser, a body without any boundary is all preamble, and no fault. */
    if (!multipart->name)
        refuse(multipart, "it has no fields under the boundary that ends its Content-Type");
    free(multipart->name);
    free(multipart);
}
