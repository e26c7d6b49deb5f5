#include "server/openapi/paths.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "proto/json.h"
#include "server/http/auth.h"
#include "server/http/routes.h"
#include "server/openapi/templates.h"

/* A missing member is first set to `empty`, which this takes over. */
static json_t *member_or(json_t *object, const char *key, json_t *empty)
{
    if (!json_object_get(object, key))
        json_object_set(object, key, empty);
    json_decref(empty);
    return json_object_get(object, key);
}

/* Whether they are the same but for a "{name}" in place of each "*". */
static bool is_spelling_of(const char *spelling, const char *pattern)
{
    for (; *pattern; pattern++, spelling++) {
        if (*pattern == '*' && *spelling == '{')
            spelling = strchr(spelling, '}');
        else if (*pattern != *spelling)
            return false;
    }
    return !*spelling;
}

static bool has_parameter(const json_t *list, const json_t *parameters, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const char *shared = strrchr(json_text_at(item, "$ref"), '/');
        if (strcmp(json_text_at(shared ? json_member(parameters, shared + 1) : item, "name"),
                   name) == 0)
            return true;
    }
    return false;
}

static void add_parameter(json_t *operation, const json_t *parameters, const char *name)
{
    json_t *list = member_or(operation, "parameters", json_array());
    if (!has_parameter(list, parameters, name))
        json_array_append_new(list, component_reference("parameters", name));
}

static void add_roles(json_t *operation, const struct route *route)
{
    if (route->access == ACCESS_PUBLIC) {
        json_object_set_new(operation, "security", json_array());
        return;
    }
    json_t *roles = member_or(operation, "x-roles", json_array());
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (auth_role_may(role, route))
            json_array_append_new(roles, json_string(role_names[role]));
}

static void add_refusals(json_t *responses, const struct route *route)
{
    bool has_wildcard = strchr(route->path, '*');
    bool takes_token = route->access != ACCESS_PUBLIC;
    const struct {
        const char *status;
        bool is_possible;
    } refusals[] = {{"400", true},         {"401", takes_token},  {"403", true},
                    {"404", has_wildcard}, {"405", has_wildcard}, {"408", true},
                    {"413", true},         {"414", true},         {"422", true},
                    {"429", true},         {"431", true},         {"500", true},
                    {"503", true},         {"507", takes_token}};
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (refusals[i].is_possible)
            member_or(responses, refusals[i].status,
                      component_reference("responses", refusals[i].status));
}

static void complete(json_t *operation, const struct route *route, const char *path,
                     const json_t *parameters)
{
    if (strstr(path, "{id}"))
        add_parameter(operation, parameters, "id");
    for (const char *const *name = route->query; *name; name++)
        add_parameter(operation, parameters, *name);
    add_roles(operation, route);
    json_t *responses = member_or(operation, "responses", json_object());
    json_t *success = json_member(responses, route->creates ? "201" : "200");
    if (route->has_report)
        json_object_set_new(json_member(success, "content"), "text/plain",
                            json_pack("{s:{s:s}}", "schema", "type", "string"));
    add_refusals(responses, route);
}

static void add_route(json_t *paths, const struct route *route, json_t *operations,
                      const json_t *parameters)
{
    char *pattern = text_format("%s %s", route->method, route->path);
    const char *key = NULL;
    json_t *operation = NULL;
    json_object_foreach (operations, key, operation)
        if (is_spelling_of(key, pattern))
            break;
    const char *path = key ? strchr(key, '/') : route->path;
    operation = key ? json_incref(operation) : json_object();
    complete(operation, route, path, parameters);

    char *method = text_duplicate(route->method);
    for (char *at = method; *at; at++)
        *at = (char)tolower(*at);
    json_object_set_new(member_or(paths, path, json_object()), method, operation);
    free(method);
    free(pattern);
}

json_t *paths_describe(json_t *operations, const json_t *parameters)
{
    json_t *paths = json_object();
    for (const struct route *route = routes; route->method; route++)
        add_route(paths, route, operations, parameters);
    return paths;
}
