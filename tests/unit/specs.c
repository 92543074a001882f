#include "../support/desk.h"

DESK_SUITE(specs);

/* A job that was acknowledged and cannot be read back would stop the server from starting. */
Test(specs, whatever_is_accepted_reads_back_as_it_was_stored)
{
    static const char *const values[] = {
        "0",
        "1",
        "100",
        "4096",
        "999999999",
        "1000000000.0000001",
        "0.0000004",
        "0.4ms",
        "0.6ms",
        "3660d",
        "3659d23h59m59s999ms",
        "1000PB",
        "999999999999999999B",
        "0.6B",
        "1000000000 EUR",
        "0.000001 EUR",
        "true",
        "' '",
        "' a '",
        "'a,b'",
        "'é'",
        "\"\\t\"",
        "1e3",
        "x:32",
        "8.0x",
        "/",
        "'/a /.'",
        "/../..",
        "+3660d",
        "+0",
        "1970-01-01T00:00:00.001Z",
        "2999-12-31T23:59:59.9996Z",
        "9999-12-31T23:59:59-05:00",
        "{a: 0}",
        "{A: '', a: ' '}",
        "[1, 'x:2']",
    };
    int accepted = 0;
    configure(
        "rates: {EUR: 900}\noutput_ceiling: 1000PB\ntargets: {core: {adapter: local, gpus: 8}}",
        "classes: [{name: c, allow: any}]");
    for (const struct field *field = type_job_spec.fields; field->key; field++) {
        for (size_t i = 0; i < COUNT(values); i++) {
            struct job *job = draft_job(NULL, keep("%s: %s", field->key, values[i]));
            if (!job)
                continue;
            json_auto_t *stored = schema_write(&type_job, job);
            struct job *restored = job_restore(stored, &desk_error);
            cr_assert(restored, "%s: %s: %s", field->key, values[i], desk_error.text);
            accepted++;
            job_free(job);
            job_free(restored);
        }
    }
    cr_assert_gt(accepted, 150);
}
