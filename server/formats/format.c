#include "server/formats/format.h"

#include <string.h>

#include "proto/base.h"
#include "server/formats/npy_read.h"

enum { HEAD_BYTES = 4096 };

struct signature {
    const char *magic;
    size_t length, offset;
    bool (*confirm)(const char *head, size_t size); /* Where a table could begin alike. */
    struct format format;
    const char *remedy; /* If there is no reader. */
};

static bool is_binary(const char *head, size_t size)
{
    return memchr(head, '\0', size) != NULL;
}

static bool is_form(const char *head, size_t size)
{
    (void)size;
    return strcasestr(head, "\nContent-Disposition:") != NULL;
}

#define MAGIC(text) .magic = (text), .length = sizeof(text) - 1
#define REFUSED(name, advice) .format = {.what = (name)}, .remedy = (advice)

static const char SAVE_IMAGE[] = "save it as PNG or JPEG";
static const char SAVE_ARRAY[] = "save one array with np.save";
static const char SAVE_TABLE[] = "save it as CSV";
static const char UNPACK[] = "unpack it, or pack the one file with gzip";

/* The first that fits decides. */
static const struct signature signatures[] = {
    {MAGIC("\x93NUM"), .format = {"a .npy array", npy_read}},
    {MAGIC("\x89PNG"), .format = {"a PNG image", image_read_png}},
    {MAGIC("\xff\xd8\xff"), .format = {"a JPEG image", image_read_jpeg}},
    {MAGIC(""), .confirm = image_is_netpbm, .format = {"a PGM or PPM image", image_read_netpbm}},
    {MAGIC("\xff\xfe"), .format = {"a table", table_read}}, /* UTF-16 is text that holds NULs. */
    {MAGIC("\xfe\xff"), .format = {"a table", table_read}},

    {MAGIC("PK\3\4"), REFUSED("a zip archive, such as an .npz, an .xlsx or a PyTorch file",
                              "save one array with np.save, or one sheet as CSV")},
    {MAGIC("\x1f\x8b"), REFUSED("gzipped twice", "unpack it once")},
    {MAGIC("ustar"), .offset = 257, .confirm = is_binary, REFUSED("a tar archive", UNPACK)},
    {MAGIC("1AY&SY"), .offset = 4, REFUSED("compressed with bzip2", UNPACK)},
    {MAGIC("\3757zXZ"), REFUSED("compressed with xz", UNPACK)},
    {MAGIC("\x28\xb5\x2f\xfd"), REFUSED("compressed with zstd", UNPACK)},
    {MAGIC("\x04\x22\x4d\x18"), REFUSED("compressed with LZ4", UNPACK)},
    {MAGIC("7z\xbc\xaf"), REFUSED("a 7z archive", UNPACK)},
    {MAGIC("Rar!\x1a"), REFUSED("a RAR archive", UNPACK)},

    {MAGIC("GIF8"), .confirm = is_binary, REFUSED("a GIF image", SAVE_IMAGE)},
    {MAGIC("II*\0"), REFUSED("a TIFF image", SAVE_IMAGE)},
    {MAGIC("MM\0*"), REFUSED("a TIFF image", SAVE_IMAGE)},
    {MAGIC("II+\0"), REFUSED("a BigTIFF image", SAVE_IMAGE)},
    {MAGIC("BM"), .confirm = is_binary, REFUSED("a BMP image", SAVE_IMAGE)},
    {MAGIC("WEBPVP8"), .offset = 8, REFUSED("a WebP image", SAVE_IMAGE)},
    {MAGIC("ftyp"), .offset = 4, .confirm = is_binary,
     REFUSED("a HEIC or AVIF image, or a video", SAVE_IMAGE)},
    {MAGIC("\0\0\0\fjP"), REFUSED("a JPEG 2000 image", SAVE_IMAGE)},
    {MAGIC("\0\0\0\fJXL"), REFUSED("a JPEG XL image", SAVE_IMAGE)},
    {MAGIC("\xff\n"), REFUSED("a JPEG XL image", SAVE_IMAGE)},
    {MAGIC("P7\nWIDTH"), REFUSED("a PAM image", SAVE_IMAGE)},
    {MAGIC("v/1\1"), REFUSED("an OpenEXR image", SAVE_ARRAY)},
    {MAGIC("%PDF-"), REFUSED("a PDF document", "save its picture as PNG, or its table as CSV")},

    {MAGIC("\x80"), REFUSED("a Python pickle, which warpq never opens", SAVE_ARRAY)},
    {MAGIC("\x89HDF"), REFUSED("an HDF5 or NetCDF file", SAVE_ARRAY)},
    {MAGIC("CDF"), .confirm = is_binary, REFUSED("a NetCDF file", SAVE_ARRAY)},
    {MAGIC("MATLAB "), .confirm = is_binary, REFUSED("a MATLAB .mat file", SAVE_ARRAY)},
    {MAGIC("SIMPLE  = "), REFUSED("a FITS file", SAVE_ARRAY)},
    {MAGIC("PAR1\x15"), REFUSED("a Parquet file", SAVE_TABLE)},
    {MAGIC("ARROW1\0"), REFUSED("an Arrow or Feather file", SAVE_TABLE)},
    {MAGIC("SQLite format 3\0"), REFUSED("an SQLite database", SAVE_TABLE)},
    {MAGIC("\xd0\xcf\x11\xe0"), REFUSED("an Office document, such as an .xls", SAVE_TABLE)},
    {MAGIC("--"), .confirm = is_form,
     REFUSED("a form", "send the file itself, with curl -T or --data-binary")},

    {MAGIC(""), .confirm = is_binary,
     REFUSED(
         "binary, and in no format that warpq knows",
         "it reads .npy, PNG, JPEG, PGM, PPM, CSV, TSV, edge lists and Matrix Market, gzipped or "
         "not")},
    {MAGIC(""), .format = {"a table", table_read}},
};

static bool fits(const struct signature *signature, const char *head, size_t size)
{
    return size >= signature->offset + signature->length &&
           memcmp(head + signature->offset, signature->magic, signature->length) == 0 &&
           (!signature->confirm || signature->confirm(head, size));
}

enum status format_detect(struct source *source, const struct format **format, struct error *err)
{
    char head[HEAD_BYTES + 1] = "";
    size_t size = 0;
    TRY(source_read(source, head, HEAD_BYTES, &size, err));
    if (size == 0)
        return FAIL(err, WQ_INVALID, "the file is empty");
    const struct signature *signature = signatures;
    while (!fits(signature, head, size))
        signature++;
    if (!signature->format.read)
        return FAIL(err, WQ_INVALID, "the file is %s; %s", signature->format.what,
                    signature->remedy);
    *format = &signature->format;
    return source_rewind(source, err);
}
