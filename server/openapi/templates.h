/* The files of server/web/spec. In them, the string "@NAME" stands for the fact of that name. */
#ifndef WARPQ_SERVER_OPENAPI_TEMPLATES_H
#define WARPQ_SERVER_OPENAPI_TEMPLATES_H

#include <jansson.h>

/* By name: the daemon's lists and limits, and the members of shared.json. */
json_t *template_facts(void);

json_t *template_load(const char *file, const json_t *facts);

/* {"$ref": "#/components/SECTION/NAME"} */
json_t *component_reference(const char *section, const char *name);

/* `names` ends with NULL. */
json_t *json_of_names(const char *const *names);

#endif
