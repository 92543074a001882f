/* Sets of countries, by ISO 3166-1 alpha-2 code. */
#pragma once

#include "weir/schema.h"

struct countries {
    uint64_t bits[(26 * 26 + 63) / 64];
};

/* Takes a code, EU or EEA. */
int countries_add(struct countries *set, const char *name, struct error *err);
bool countries_empty(const struct countries *set);
bool countries_has(const struct countries *set, const char *code);

/* The first of `these` that is (or is not) in `set`; an empty label if there is none. */
struct label countries_first(const struct countries *these, const struct countries *set, bool in);

extern const struct type type_countries; /* struct countries */
extern const struct type type_country;   /* const char *, upper case */
