/* Records, lists and maps. */
#include "weir/schema.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_FIELDS = 64 };

/* A record's fields, its base's first, each with the value given for it. */
struct layout {
    const struct field *fields[MOST_FIELDS];
    json_t *values[MOST_FIELDS];
    size_t count;
};

int reader_blame(struct reader *reader, const json_t *value)
{
    if (reader->key)
        fail_within(reader->err, "%s", reader->key);
    return document_blame(reader->doc, document_line(reader->doc, value), reader->err);
}

static int refuse(struct reader *reader, const json_t *value, const char *why)
{
    fail(reader->err, "%s", why);
    return reader_blame(reader, value);
}

bool schema_key_equal(const char *key, const char *typed)
{
    for (; *key; key++, typed++)
        if (*key != (*typed == '-' ? '_' : tolower((unsigned char)*typed)))
            return false;
    return *typed == '\0';
}

json_t *schema_get(json_t *object, const char *key)
{
    const char *typed;
    json_t *value;
    json_object_foreach(object, typed, value)
        if (schema_key_equal(key, typed))
            return value;
    return NULL;
}

static void lay_out(struct layout *layout, const struct type *type)
{
    if (type->base)
        lay_out(layout, type->base);
    for (const struct field *field = type->fields; field->key; field++) {
        layout->values[layout->count] = NULL;
        layout->fields[layout->count++] = field;
    }
}

static int refuse_key(struct reader *reader, const struct layout *layout, const char *key,
                      const json_t *value)
{
    struct word *keys = NULL;
    for (size_t i = 0; i < layout->count; i++)
        word_add(reader->arena, &keys, layout->fields[i]->key);
    fail(reader->err, "unknown key \"%.60s\"; %s", key, item_hint(keys, key).text);
    return reader_blame(reader, value);
}

static int match_keys(struct reader *reader, struct layout *layout, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        size_t i = 0;
        while (i < layout->count && !schema_key_equal(layout->fields[i]->key, key))
            i++;
        if (i == layout->count)
            return refuse_key(reader, layout, key, value);
        if (layout->values[i]) {
            fail(reader->err, "\"%s\" is given twice; keep one", layout->fields[i]->key);
            return reader_blame(reader, value);
        }
        layout->values[i] = value;
    }
    return 0;
}

static int read_given(struct reader *reader, const struct field *field, json_t *value, void *out)
{
    if (json_is_string(value) && json_string_length(value) == 0)
        return refuse(reader, value, "has no value; give one or remove the key");
    if (field->flags & NOT_EMPTY && (json_is_array(value) || json_is_object(value)) &&
        json_array_size(value) + json_object_size(value) == 0)
        return refuse(reader, value, "is empty; list at least one");
    if (schema_read(reader, field->type, value, out) < 0)
        return -1;
    if (field->flags & POSITIVE && *(int64_t *)out == 0)
        return refuse(reader, value, "must be more than 0");
    if (field->max && *(int64_t *)out > field->max) {
        json_auto_t *max = schema_write(field->type, &field->max);
        AUTO_FREE char *text = json_dumps(max, JSON_ENCODE_ANY);
        fail(reader->err, "must be at most %s", text);
        return reader_blame(reader, value);
    }
    return 0;
}

static int read_field(struct reader *reader, const struct field *field, json_t *value,
                      json_t *object, void *out)
{
    struct reader inner = *reader;
    inner.key = field->key;
    if (value && !json_is_null(value))
        return read_given(&inner, field, value, out);
    if (field->flags & REQUIRED) {
        fail(reader->err, "\"%s\" is missing (%s)", field->key, text_or(field->help, "required"));
        return reader_blame(reader, object);
    }
    if (field->flags & OPTIONAL)
        *(int64_t *)out = UNSET;
    json_auto_t *fallback = json_string(field->fallback);
    return fallback ? schema_read(&inner, field->type, fallback, out) : 0;
}

int read_record(struct reader *reader, const struct type *type, json_t *value, void *out)
{
    struct layout layout;
    layout.count = 0;
    if (!json_is_object(value))
        return refuse(reader, value, "expected keys with values, such as {key: value}");
    lay_out(&layout, type);
    if (match_keys(reader, &layout, value) < 0)
        return -1;
    for (size_t i = 0; i < layout.count; i++) {
        const struct field *field = layout.fields[i];
        if (read_field(reader, field, layout.values[i], value, (char *)out + field->offset) < 0)
            return fail_field(reader->err, field->key);
    }
    if (type->check && type->check(reader, out) < 0) {
        json_t *culprit = schema_get(value, reader->err->field);
        return reader_blame(reader, culprit ? culprit : value);
    }
    return 0;
}

int read_pointer(struct reader *reader, const struct type *type, json_t *value, void *out)
{
    *(void **)out = arena_alloc(reader->arena, type->item->size);
    return schema_read(reader, type->item, value, *(void **)out);
}

/* Reads one item into *tail and moves the tail on. */
static int read_item(struct reader *reader, const struct type *type, const char *name,
                     json_t *value, struct word ***tail)
{
    const struct type *item_type = type->choose ? type->choose(reader, value) : type->item;
    if (!item_type)
        return -1;
    struct word *item = arena_alloc(reader->arena, type->choose ? item_type->size : type->size);
    item->name = arena_copy(reader->arena, name);
    item->line = document_line(reader->doc, value);
    **tail = item;
    *tail = &item->next;
    return schema_read(reader, item_type, value, (char *)item + type->item_offset);
}

/* "a, b" is a list of two. */
static json_t *split_list(json_t *value)
{
    if (!json_is_string(value))
        return json_is_array(value) ? json_incref(value) : json_pack("[O]", value);
    json_t *list = json_array();
    for (const char *rest = json_string_value(value);; rest++) {
        size_t length = strcspn(rest, ",;");
        json_array_append_new(list, json_stringn(rest, length));
        if (!*(rest += length))
            return list;
    }
}

int read_list(struct reader *reader, const struct type *type, json_t *value, void *out)
{
    json_auto_t *list = split_list(value);
    struct word **tail = out;
    struct document unplaced = {0};
    struct reader inner = *reader;
    size_t i;
    json_t *item;
    if (json_is_string(value)) { /* the pieces have no lines of their own */
        inner.doc = &unplaced;
        inner.key = NULL;
    }
    json_array_foreach(list, i, item) {
        struct word **slot = tail;
        if (read_item(&inner, type, NULL, item, &tail) < 0)
            return json_is_string(value) ? reader_blame(reader, value) : -1;
        if (!(*slot)->line)
            (*slot)->line = document_line(reader->doc, value);
    }
    return 0;
}

static bool seen_before(json_t *seen, const char *key)
{
    AUTO_FREE char *lower = text_lower(must(strdup(key)));
    size_t count = json_object_size(seen);
    json_object_set_new(seen, lower, json_true());
    return json_object_size(seen) == count;
}

int read_map(struct reader *reader, const struct type *type, json_t *value, void *out)
{
    json_auto_t *seen = json_object();
    struct word **tail = out;
    const char *key;
    json_t *item;
    if (!json_is_object(value))
        return refuse(reader, value, "expected names with values, such as {name: value}");
    json_object_foreach(value, key, item) {
        struct reader inner = *reader;
        inner.key = key;
        if (!name_valid(key))
            return refuse(&inner, item, "a name has 1 to 128 letters, digits and . _ @ -");
        if (!type->exact_names && seen_before(seen, key))
            return refuse(&inner, item, "is given twice; keep one");
        if (read_item(&inner, type, key, item, &tail) < 0)
            return -1;
    }
    return 0;
}

int schema_read(struct reader *reader, const struct type *type, json_t *value, void *out)
{
    return type->read(reader, type, value, out);
}

int schema_restore(struct arena *arena, const struct type *type, json_t *value, void *out,
                   struct error *err)
{
    struct reader reader = {.arena = arena, .doc = &(struct document){0}, .err = err};
    return schema_read(&reader, type, value, out);
}

/* What reading would give anyway is left out. */
static bool goes_without_saying(const struct field *field, const void *in)
{
    if (field->flags & OPTIONAL)
        return *(const int64_t *)in == UNSET;
    return field->type == &type_count && !field->fallback && *(const int64_t *)in == 0;
}

json_t *write_record(const struct type *type, const void *in)
{
    json_t *object = type->base ? write_record(type->base, in) : json_object();
    for (const struct field *field = type->fields; field->key; field++) {
        const void *member = (const char *)in + field->offset;
        if (!goes_without_saying(field, member))
            json_object_set_new_nocheck(object, field->key, schema_write(field->type, member));
    }
    return object;
}

json_t *write_pointer(const struct type *type, const void *in)
{
    const void *record = *(void *const *)in;
    return record ? schema_write(type->item, record) : NULL;
}

json_t *write_list(const struct type *type, const void *in)
{
    const struct word *items = *(struct word *const *)in;
    json_t *list = items ? json_array() : NULL;
    EACH(item, items)
        json_array_append_new(list,
                              schema_write(type->item, (const char *)item + type->item_offset));
    return list;
}

json_t *write_map(const struct type *type, const void *in)
{
    const struct word *items = *(struct word *const *)in;
    json_t *map = items ? json_object() : NULL;
    EACH(item, items) {
        json_t *value = schema_write(type->item, (const char *)item + type->item_offset);
        json_object_set_new(map, item->name, value ? value : json_string(""));
    }
    return map;
}

json_t *schema_write(const struct type *type, const void *in)
{
    return type->write(type, in);
}
