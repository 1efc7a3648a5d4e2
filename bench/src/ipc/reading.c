// reading DIR ROWS: what costs.rs times in Rust. It prints the median ns a row of polling, and of chunks.

#include <stdio.h>
#include <stdlib.h>
#include <tickwell.h>
#include <time.h>

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    tickwell_tables *tables = tickwell_open(argv[1]);
    tickwell_reader *quotes = tickwell_reader_open(tables, "cdm_quotes", tickwell_quote_layout(), TICKWELL_NEWEST, 0);
    static tickwell_quote chunk[CHUNK_ROWS];
    for (int in_chunks = 0; in_chunks < 2; in_chunks++) {
        double times[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            double started = now_ns();
            size_t rows = 0, count;
            tickwell_reader_seek(quotes, 0, 0);
            if (in_chunks) {
                while (tickwell_reader_read_chunk(quotes, chunk, sizeof *chunk, CHUNK_ROWS, &count) == TICKWELL_OK)
                    rows += count;
            } else {
                while (tickwell_reader_poll(quotes, chunk, sizeof *chunk) == TICKWELL_OK) rows++;
            }
            times[round] = (now_ns() - started) / rows;
            if (rows != strtoul(argv[2], NULL, 10)) {
                fprintf(stderr, "the reader got %zu rows: %s\n", rows, tickwell_message());
                return 1;
            }
        }
        qsort(times, ROUNDS, sizeof *times, ascending);
        printf("%10.1f", times[ROUNDS / 2]);
    }
}
