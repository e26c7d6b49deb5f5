#include "worker/compile/unmanage.h"

#include "worker/compile/ptx_scanner.h"

/* Writes spaces over each ".attribute(.managed)". */
static bool blank_attributes(char *ptx)
{
    bool found = false;
    struct scanner scanner = {.token = ptx};
    for (scanner_advance(&scanner); scanner.length > 0; scanner_advance(&scanner)) {
        if (!scanner_is(&scanner, ".attribute"))
            continue;
        const char *start = scanner.token;
        bool managed = false;
        int depth = 0;
        do {
            scanner_advance(&scanner);
            managed |= scanner_is(&scanner, ".managed");
            depth += scanner_is(&scanner, "(") - scanner_is(&scanner, ")");
        } while (depth > 0 && scanner.length > 0);
        if (managed)
            memset(ptx + (start - ptx), ' ', (size_t)(scanner.token - start) + scanner.length);
        found |= managed;
    }
    return found;
}

enum status unmanage_variables(const struct toolchain *chain, struct translation *result,
                               struct error *err)
{
    if (!blank_attributes(result->ptx))
        return WQ_OK;
    if (!toolchain_has(chain, "ptxas"))
        return FAIL(err, WQ_COMPILE_ERROR,
                    "this worker has no ptxas to turn __managed__ variables into __device__ ones; "
                    "declare them __device__");
    struct translation first = *result;
    *result = (struct translation){0};
    enum status status = ptxas_translate(chain, first.ptx, result, err);
    if (status == WQ_OK) {
        char *log = first.log;
        first.log = result->log;
        result->log = log;
    }
    translation_release(&first);
    return status;
}
