// Prints a line whenever one instrument's best quotes start to lean strongly to buyers or to sellers.
//
//     cc strategy.c $(pkg-config --cflags --libs tickwell) -o strategy && ./strategy [TABLES_DIR] [SYMBOL]

#include <stdio.h>
#include <tickwell.h>

#define STRONG_IMBALANCE 0.6

// Returns the status that ended it.
static tickwell_status follow(const tickwell_tables *tables, tickwell_reader *quotes, const char *symbol) {
    uint64_t instrument;
    if (tickwell_find(tables, symbol, &instrument) != TICKWELL_OK) return TICKWELL_ERROR;
    if (tickwell_reader_only(quotes, &instrument, 1) != TICKWELL_OK) return TICKWELL_ERROR;
    int last_lean = 0;
    for (;;) {
        tickwell_quote quote;
        // A strategy with a core of its own would spin instead.
        tickwell_status status = tickwell_reader_next(quotes, &quote, sizeof quote, TICKWELL_BLOCK, TICKWELL_FOREVER);
        if (status == TICKWELL_ERROR || status == TICKWELL_WRITER_DEAD) return status;
        if (status != TICKWELL_OK) fprintf(stderr, "%s\n", tickwell_message());
        // The instrument's status is that of now, so a reader that is behind must check the row as well.
        if (status != TICKWELL_OK || !quote.header.valid || tickwell_safe_to_act(tables, instrument) != TICKWELL_OK) {
            last_lean = 0;
            continue;
        }
        int lean = (quote.book_imbalance >= STRONG_IMBALANCE) - (quote.book_imbalance <= -STRONG_IMBALANCE);
        if (lean != 0 && lean != last_lean) {
            const char *side = lean > 0 ? "buy" : "sell";
            printf("%s %s: imbalance %+.2f at %.10g\n", symbol, side, quote.book_imbalance, quote.mid_price);
            fflush(stdout);
            last_lean = lean;
        }
    }
}

int main(int argc, char **argv) {
    tickwell_tables *tables = tickwell_open(argc > 1 ? argv[1] : TICKWELL_DEFAULT_DIR);
    tickwell_reader *quotes = tickwell_reader_open(tables, "cdm_quotes", tickwell_quote_layout(), TICKWELL_NEWEST, 0);
    tickwell_status status = follow(tables, quotes, argc > 2 ? argv[2] : "binance-usdm:BTCUSDT");
    fprintf(stderr, "%s\n", tickwell_message());
    tickwell_reader_close(quotes);
    tickwell_close(tables);
    return status == TICKWELL_ERROR;
}
