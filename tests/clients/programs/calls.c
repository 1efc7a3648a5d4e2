// calls GOLDEN_DIR: right and wrong calls, with the values of clients/golden/expected.txt.

#include <assert.h>
#include <string.h>
#include <tickwell.h>

#define OK(call) assert((call) == TICKWELL_OK)
#define SAYS(text) assert(strstr(tickwell_message(), text))
#define FAILS(call, text) (assert((call) == TICKWELL_ERROR), SAYS(text))
#define REFUSED(call, text) (assert((call) == NULL), SAYS(text))

typedef struct {
    tickwell_header header;
    double flow;
} features;
TICKWELL_LAYOUT(features, TICKWELL_COLUMN(features, flow, TICKWELL_F64))

typedef struct {
    tickwell_header header;
    double ask_size[2], bid_price[2];
} ladder;
TICKWELL_LAYOUT(ladder, TICKWELL_ARRAY(ladder, ask_size), TICKWELL_ARRAY(ladder, bid_price))

typedef struct {
    double flow, others[5];
} headless;
TICKWELL_LAYOUT(headless, TICKWELL_COLUMN(headless, flow, TICKWELL_F64))

static tickwell_tables *tables;

static tickwell_reader *open_quotes(uint32_t start, int64_t at) {
    return tickwell_reader_open(tables, "cdm_quotes", tickwell_quote_layout(), start, at);
}

static void reads_chunks_from_a_time_or_a_sequence_number(void) {
    tickwell_reader *quotes = open_quotes(TICKWELL_AT_TIME, 1800000000000001014);
    tickwell_quote rows[2];
    size_t count;
    uint64_t sequence, instrument;
    OK(tickwell_find(tables, "AAA-USD", &instrument));
    OK(tickwell_reader_only(quotes, &instrument, 1));
    OK(tickwell_reader_read_chunk(quotes, rows, sizeof *rows, 2, &count));
    assert(count == 2 && rows[0].mid_price == 100.05 && (rows[0].header.flags & TICKWELL_FLAG_LAGGING));
    assert(rows[0].header.valid && !rows[1].header.valid && rows[1].header.recv_time == 1800000000000001015);
    OK(tickwell_reader_sequence(quotes, 0, &sequence));
    assert(sequence == 10);

    OK(tickwell_reader_seek(quotes, 0, 5));
    assert(tickwell_reader_read_chunk(quotes, rows, sizeof *rows, 2, &count) == TICKWELL_MISSED);
    assert(count == 0 && tickwell_missed() == 2);
    tickwell_reader_close(quotes);
}

static void fills_the_callers_own_structs_by_name(void) {
    tickwell_reader *readers[] = {
        tickwell_reader_open(tables, "cdm_lob_l2", ladder_layout(), TICKWELL_OLDEST, 0),
        tickwell_reader_open(tables, "cdm_trade_enriched_features", features_layout(), TICKWELL_OLDEST, 0),
    };
    tickwell_follower *follower = tickwell_follower_open(readers, 2);
    tickwell_step step;
    assert(!readers[0] && !readers[1]);
    OK(tickwell_follower_poll(follower, &step));
    assert(step.table == 1 && ((const features *)step.row)->flow == -0.25);
    assert(tickwell_follower_poll(follower, &step) == TICKWELL_MESSAGE_END && step.event_id == 14 && !step.row);
    OK(tickwell_follower_poll(follower, &step));
    const ladder *book = step.row;
    assert(step.table == 0 && book->ask_size[0] == 1.25 && book->bid_price[1] == 100.01);
    tickwell_follower_close(follower);
}

static void gives_no_row_of_a_dead_writer_as_current(void) {
    tickwell_reader *quotes = open_quotes(TICKWELL_NEWEST, 0);
    tickwell_quote quote;
    int64_t units;
    assert(tickwell_writer(tables) == TICKWELL_WRITER_DEAD && tickwell_safe_to_act(tables, 101) == TICKWELL_UNSAFE);
    assert(tickwell_reader_wait(quotes, TICKWELL_SPIN, -1) == TICKWELL_WRITER_DEAD);
    assert(tickwell_reader_latest(quotes, 101, &quote, sizeof quote) == TICKWELL_WRITER_DEAD);
    assert(tickwell_reader_last_known(quotes, 5, &quote, sizeof quote) == TICKWELL_EMPTY);
    OK(tickwell_reader_last_known(quotes, 101, &quote, sizeof quote));
    OK(tickwell_units(quote.best_bid_price, 2, &units));
    assert(units == 10006);
    FAILS(tickwell_units(quote.best_bid_price, 1, &units), "100.06 is not a number of 1 decimals");
    tickwell_reader_close(quotes);
}

static void names_the_cause_of_a_wrong_call(void) {
    tickwell_reader *quotes = open_quotes(TICKWELL_NEWEST, 0);
    tickwell_trade trade;
    tickwell_layout layout;
    size_t count;
    FAILS(tickwell_reader_poll(quotes, &trade, sizeof trade), "takes 120 bytes, not 232");
    FAILS(tickwell_reader_poll(quotes, NULL, 120), "`row` is null");
    FAILS(tickwell_reader_poll(quotes, (char *)&trade + 1, 120), "misaligned");
    FAILS(tickwell_reader_read_chunk(quotes, &trade, 120, 0, &count), "into 0 bytes");
    FAILS(tickwell_reader_read_chunk(quotes, &trade, 120, SIZE_MAX, &count), "impossibly long");
    FAILS(tickwell_reader_wait(quotes, 9, 0), "9 is not a tickwell_wait");
    FAILS(tickwell_describe(tables, "cdm_quotes", NULL, 0, &layout), "has 20 columns");
    REFUSED(tickwell_open(NULL), "`dir` is null");
    REFUSED(open_quotes(9, 0), "9 is not a tickwell_start");
    REFUSED(open_quotes(TICKWELL_AT_SEQUENCE, 0), "2 shards");
    REFUSED(tickwell_follower_open(NULL, 0), "there are none");
    REFUSED(tickwell_reader_open(tables, "\xff", features_layout(), TICKWELL_OLDEST, 0), "not UTF-8");
    REFUSED(tickwell_reader_open(tables, "cdm_trade_enriched_features", headless_layout(), 0, 0), "header must be");
    REFUSED(tickwell_reader_open(tables, "cdm_quotes", features_layout(), TICKWELL_OLDEST, 0), "column `flow`");
    FAILS(tickwell_reader_poll(NULL, &trade, sizeof trade), "column `flow`");
    tickwell_reader_close(quotes);
    tickwell_reader_close(NULL);
}

int main(int argc, char **argv) {
    assert(argc == 2);
    FAILS(tickwell_writer(NULL), "the handle is null");
    tables = tickwell_open(argv[1]);
    reads_chunks_from_a_time_or_a_sequence_number();
    fills_the_callers_own_structs_by_name();
    gives_no_row_of_a_dead_writer_as_current();
    names_the_cause_of_a_wrong_call();
    tickwell_close(tables);
}
