// watch DIR: says what a reader, a view and the books of one folder report, until it is killed.

#include <iostream>
#include <tickwell.hpp>

static void print(const tickwell::Side &side) {
    for (auto [price, size] : side.levels) std::cerr << ' ' << size << '@' << price;
    std::cerr << " of " << side.depth;
}

static void print_change(const tickwell_quote *previous, const tickwell_quote *row) {
    std::cerr << "view " << (previous ? previous->mid_price : 0) << " -> " << (row ? row->mid_price : 0) << '\n';
}

int main(int, char **argv) {
    tickwell::Tables tables(argv[1]);
    tickwell::Reader<tickwell_quote> quotes(tables, "cdm_quotes", TICKWELL_OLDEST);
    tickwell::View<tickwell_quote> view(tables, "cdm_quotes");
    tickwell::Books books(tables);
    for (;;) {
        tickwell_quote quote;
        tickwell_status status = quotes.next(quote, TICKWELL_BACKOFF, std::chrono::milliseconds(1));
        if (status == TICKWELL_OK) std::cerr << "quote " << quote.mid_price << '\n';
        if (status > TICKWELL_EMPTY) std::cerr << status << ": " << tickwell_message() << '\n';
        if (view.wait(TICKWELL_BLOCK, {}) == TICKWELL_OK) (void)view.poll(print_change);
        uint64_t instrument;
        if (tables.writer() == TICKWELL_OK && books.poll(instrument) == TICKWELL_OK) {
            tickwell::Book book = books.book(instrument, 2).value();
            std::cerr << "book";
            print(book.bids);
            print(book.asks);
            std::cerr << '\n';
        }
    }
}
