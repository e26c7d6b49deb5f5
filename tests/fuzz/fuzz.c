#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/formats/tuned.h"

bool tuned_small;

void fuzz_fail(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
    abort();
}

void fuzz_check_refusal(enum status status, const struct error *err)
{
    REQUIRE(status == err->status);
    REQUIRE(*err->message);
    REQUIRE(!*err->field || *err->field == '/');
    if (status_http(status) / 100 != 4)
        fuzz_fail(__FILE__, __LINE__, err->message);
}

json_t *fuzz_load_json(const char *text)
{
    json_error_t problem;
    json_t *json = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &problem);
    if (!json)
        fuzz_fail(__FILE__, __LINE__, text_format("%s in %.4000s", problem.text, text));
    return json;
}

char *fuzz_text(const uint8_t *data, size_t size)
{
    return memcpy(alloc_zeroed(1, size + 1), data, size);
}

char *fuzz_scratch_path(void)
{
    const char *folder = getenv("TMPDIR");
    return text_format("%s/warpq-fuzz-%d", folder ? folder : "/tmp", getpid());
}
