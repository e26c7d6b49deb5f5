#include "tests/fuzz/json_mutator.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/ops.h"
#include "proto/base.h"

static const char extremes[] =
    "[0, 1, -1, 2, 3, 4, 5, 32, 255, 256, 65536, 2147483647, 2147483648, 4294967296, "
    "70368744177664,"
    " 9223372036854775807, -9223372036854775808, 0.5, 1e-320, 1e308, -1e308, true, false, null, "
    "\"\","
    " \"NaN\", \"-Infinity\", \"18446744073709551615\", \"$x.size\", \"$x.shape[0]\", "
    "\"$first_row\","
    " \"\\u001b[2J\\u009b\\n\\\"\\\\\", [], {}, [0], [0, 5], [5, 0, 3], [1, 1], [3, 3], [2, 2, 4],"
    " [8388608, 8388608], [70368744177664, 0], [[]]]";

static size_t draw(unsigned *seed, size_t count)
{
    return count ? (size_t)rand_r(seed) % count : 0;
}

static const char *draw_key(unsigned *seed, json_t *object)
{
    void *at = json_object_iter(object);
    for (size_t skip = draw(seed, json_object_size(object)); skip > 0; skip--)
        at = json_object_iter_next(object, at);
    return json_object_iter_key(at);
}

/* Some value within `json`, or itself. */
static json_t *draw_node(unsigned *seed, json_t *json, bool wants_container)
{
    const char *key = draw_key(seed, json);
    json_t *child =
        key ? json_object_get(json, key) : json_array_get(json, draw(seed, json_array_size(json)));
    bool fits = wants_container ? json_is_object(child) || json_is_array(child) : child != NULL;
    return fits && draw(seed, 5) ? draw_node(seed, child, wants_container) : json;
}

static const struct op *draw_op(unsigned *seed)
{
    size_t count = 0;
    while (op_table[count])
        count++;
    return op_table[draw(seed, count)];
}

static const char *draw_parameter(unsigned *seed)
{
    const struct param *params = draw_op(seed)->params;
    size_t count = 0;
    while (params[count].name)
        count++;
    return count ? params[draw(seed, count)].name : "x";
}

static json_t *draw_value(unsigned *seed, json_t *root)
{
    static json_t *values;
    values = values ? values : json_loads(extremes, 0, NULL);
    switch (draw(seed, 8)) {
    case 0:
        return json_string(draw_op(seed)->name);
    case 1:
        return json_string(dtype_names[draw(seed, DTYPE_COUNT)]);
    case 2:
        return json_string(draw_key(seed, draw_node(seed, root, true)));
    case 3:
    case 4:
        return json_deep_copy(draw_node(seed, root, false));
    default:
        return json_deep_copy(json_array_get(values, draw(seed, json_array_size(values))));
    }
}

/* Jansson ignores a call that does not suit the value's type, so each is made both ways. */
static void change(unsigned *seed, json_t *root)
{
    json_t *node = draw_node(seed, root, true);
    json_t *value = draw_value(seed, root);
    const char *key = draw_key(seed, node);
    size_t index = draw(seed, json_array_size(node));
    switch (draw(seed, 6)) {
    case 0:
        json_object_del(node, key);
        json_array_remove(node, index);
        break;
    case 1:
        json_object_set(node, draw_parameter(seed), value);
        json_array_insert(node, index, value);
        break;
    default:
        json_object_set(node, key, value);
        json_array_set(node, index, value);
    }
    json_decref(value);
}

size_t json_mutate(uint8_t *data, size_t size, size_t room, size_t at, unsigned seed)
{
    json_error_t read;
    json_t *root = draw(&seed, 2)
                       ? json_loadb((char *)data + at, size - at, JSON_DISABLE_EOF_CHECK, &read)
                       : NULL;
    if (!root)
        return LLVMFuzzerMutate(data, size, room);
    change(&seed, root);
    size_t end = at + (size_t)read.position;
    size_t length = json_dumpb(root, NULL, 0, JSON_COMPACT);
    if (at + length + size - end <= room) {
        memmove(data + at + length, data + end, size - end);
        json_dumpb(root, (char *)data + at, length, JSON_COMPACT);
        size = at + length + size - end;
    }
    json_decref(root);
    return size;
}
