#include "server/openapi/openapi.h"

#include <pthread.h>

#include "proto/base.h"
#include "server/openapi/job_schemas.h"
#include "server/openapi/paths.h"
#include "server/openapi/templates.h"

static char *text;

static json_t *gather_schemas(json_t *facts)
{
    static const char *const files[] = {"replies.json", "measurements.json", "requests.json",
                                        "cuda.json"};
    json_t *schemas = json_object();
    for (size_t i = 0; i < COUNT_OF(files); i++)
        json_object_update_new(schemas, template_load(files[i], facts));
    job_schemas_add(schemas);
    return schemas;
}

static void build(void)
{
    json_t *facts = template_facts();
    json_t *parameters = template_load("parameters.json", facts);
    json_t *operations = template_load("operations.json", facts);
    json_object_set_new(facts, "schemas", gather_schemas(facts));
    json_object_set_new(facts, "paths", paths_describe(operations, parameters));
    json_object_set_new(facts, "parameters", parameters);
    json_t *document = template_load("document.json", facts);
    text = json_dumps(document, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(document);
    json_decref(operations);
    json_decref(facts);
}

const char *openapi_text(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build);
    return text;
}
