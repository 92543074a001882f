#include "../support/desk.h"

struct example {
    const char *text;
    int64_t value; /* UNSET: it must be refused */
};

static void check_examples(int (*parse)(const char *, int64_t *, struct error *),
                           const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int64_t value = UNSET;
        struct error err;
        int result = parse(examples[i].text, &value, &err);
        cr_expect_eq(result < 0 ? UNSET : value, examples[i].value, "\"%s\" gave %ld",
                     examples[i].text, value);
    }
}

Test(units, durations)
{
    static const struct example examples[] = {
        {"90s", 90000},
        {"1h30m", 5400000},
        {"1H 30 min", 5400000},
        {"1.5h", 5400000},
        {"2d", 2 * DAY_MS},
        {"19ms", 19},
        {"0", 0},
        {"01:30:00", 5400000},
        {"2-00:00:01", 2 * DAY_MS + 1000},
        {"90", UNSET},
        {"1:30", UNSET},
        {"1h30", UNSET},
        {"-1h", UNSET},
        {"1e3s", UNSET},
        {"1,5h", UNSET},
        {"", UNSET},
        {"h", UNSET},
        {"1:2:3:4", UNSET},
        {"99999999999999999999d", UNSET},
    };
    check_examples(parse_duration, examples, COUNT(examples));
}

Test(units, sizes)
{
    static const struct example examples[] = {
        {"400GB", 400 * GB},
        {"1.5TiB", 1536 * (MIB << 10)},
        {"64G", 64 * (MIB << 10)},
        {"2 mb", 2000000},
        {"0", 0},
        {"400", UNSET},
        {"1GB2", UNSET},
        {"9999PB", UNSET},
    };
    check_examples(parse_size, examples, COUNT(examples));
}

static int parse_plain_money(const char *text, int64_t *micro, struct error *err)
{
    char code[4];
    return parse_money(text, micro, code, err);
}

Test(units, money)
{
    static const struct example examples[] = {
        {"0.13", 130000}, {"55.04", 55040000}, {"3.2 eur", 3200000},
        {"1,200", UNSET}, {"$5", UNSET},       {"-1", UNSET},
        {"1.2.3", UNSET}, {"5 EURO", UNSET},   {"nan", UNSET},
    };
    check_examples(parse_plain_money, examples, COUNT(examples));
}

static int parse_time_at_start(const char *text, int64_t *epoch_ms, struct error *err)
{
    return parse_time(text, START_MS, epoch_ms, err);
}

Test(units, times)
{
    static const struct example examples[] = {
        {"2030-01-01T00:00:00Z", START_MS},
        {"2030-01-01 01:00 +01:00", START_MS},
        {"2029-12-31t19:00:00.25-05:00", START_MS + 250},
        {"+8h", START_MS + 8 * HOUR_MS},
        {"2030-01-01T00:00:00", UNSET},
        {"2030-01-01", UNSET},
        {"01/02/2030 00:00Z", UNSET},
        {"2030-02-30T00:00:00Z", UNSET},
    };
    check_examples(parse_time_at_start, examples, COUNT(examples));
}

Test(units, what_is_written_reads_back)
{
    struct error err;
    seed_random(1);
    for (int i = 0; i < 2000; i++) {
        int64_t ms = random_below(1000) * random_below(300000000);
        int64_t read = UNSET;
        cr_assert(parse_duration(format_duration(ms).text, &read, &err) == 0 && read == ms);
        cr_assert(parse_time(format_time(START_MS + ms).text, 0, &read, &err) == 0 &&
                  read == START_MS + ms);
    }
}

Test(units, quoted_text_stays_text_in_a_shell, .init = enter_folder, .fini = leave_folder)
{
    AUTO_ARENA struct arena arena = {0};
    const char *nasty = "a'b\"; $(touch x) `id` \\ \n*'";
    IS(RUN("printf %%s %s", text_shell_quote(&arena, nasty)), nasty);
}
