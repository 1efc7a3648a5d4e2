// Prints what each message traded in one instrument, against the quote as it stood when that message was whole.
//
//     c++ -std=c++17 strategy.cpp $(pkg-config --cflags --libs tickwell) -o strategy && ./strategy [TABLES_DIR] [SYMBOL]

#include <cmath>
#include <iostream>
#include <tickwell.hpp>

static void follow(const tickwell::Tables &tables, const std::string &symbol) {
    const uint64_t instrument = tables.find(symbol);
    tickwell::Reader<tickwell_quote> quotes(tables, "cdm_quotes");
    tickwell::Reader<tickwell_trade> trades(tables, "cdm_trade_enriched");
    quotes.only({instrument});
    trades.only({instrument});
    tickwell::Follower market(std::move(quotes), std::move(trades));

    tickwell_quote quote{};
    double bought = 0;
    for (;;) {
        tickwell_status status = market.poll();
        if (status == TICKWELL_EMPTY) status = market.wait();
        if (status == TICKWELL_OK) {
            if (auto *row = market.row<0>()) quote = *row;
            if (auto *trade = market.row<1>()) bought += trade->signed_volume;
        } else if (status == TICKWELL_MESSAGE_END) {
            if (bought != 0 && quote.header.valid && tables.safe_to_act(instrument)) {
                const char *side = bought > 0 ? " buy: " : " sell: ";
                std::cout << symbol << side << std::abs(bought) << " at " << quote.mid_price << std::endl;
            }
            bought = 0;
        } else {
            std::cerr << tickwell_message() << '\n';
            if (status == TICKWELL_WRITER_DEAD) return;
            quote = {};
            bought = 0;
        }
    }
}

int main(int argc, char **argv) try {
    std::cout.precision(10);
    follow(tickwell::Tables(argc > 1 ? argv[1] : TICKWELL_DEFAULT_DIR),
           argc > 2 ? argv[2] : "binance-usdm:BTCUSDT");
} catch (const tickwell::Error &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
