/* Deep copies of stored records, guided by their tables. */
#include <string.h>

#include "weir/schema.h"

static void *clone(struct arena *arena, const struct type *type, const void *record)
{
    void *copy = arena_alloc(arena, type->size);
    schema_copy(arena, type, record, copy);
    return copy;
}

static void copy_list(struct arena *arena, const struct type *type, const struct word *items,
                      struct word **tail)
{
    EACH(item, items) {
        *tail = clone(arena, type->item, item);
        tail = &(*tail)->next;
    }
}

static void copy_member(struct arena *arena, const struct type *type, const void *in, void *out)
{
    if (type->write == write_text)
        *(const char **)out = arena_copy(arena, text_or(*(const char *const *)in, NULL));
    else if (type->read == read_record)
        schema_copy(arena, type, in, out);
    else if (type->read == read_list)
        copy_list(arena, type, *(struct word *const *)in, out);
    else if (type->read == read_pointer)
        *(void **)out = *(void *const *)in ? clone(arena, type->item, *(void *const *)in) : NULL;
    else
        memcpy(out, in,
               type == &type_bool ? sizeof(bool)
               : type->names      ? sizeof(unsigned)
                                  : sizeof(int64_t));
}

void schema_copy(struct arena *arena, const struct type *type, const void *in, void *out)
{
    for (const struct field *field = type->fields; field->key; field++)
        copy_member(arena, field->type, (const char *)in + field->offset,
                    (char *)out + field->offset);
}
