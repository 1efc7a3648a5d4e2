// dump DIR TABLE: prints every cell of a table that it knows nothing about, as in clients/golden/expected.txt.

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tickwell.h>

static void print_value(const tickwell_column *column, const void *cell) {
    const double *number = cell;
    const int64_t *integer = cell;
    if ((column->kind == TICKWELL_F64 && isnan(*number)) || (column->kind == TICKWELL_TIME && *integer == 0)) {
        printf("null");
        return;
    }
    switch (column->kind) {
    case TICKWELL_F64: printf("%.17g", *number); break;
    case TICKWELL_I64:
    case TICKWELL_TIME: printf("%" PRId64, *integer); break;
    case TICKWELL_U64: printf("%" PRIu64, *(const uint64_t *)cell); break;
    case TICKWELL_BOOL: printf("%d", *(const uint8_t *)cell); break;
    case TICKWELL_FLAG: printf("%d", (*(const uint32_t *)cell & column->parameter) != 0); break;
    case TICKWELL_TEXT: printf("%.*s", (int)column->parameter, (const char *)cell); break;
    }
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    tickwell_tables *tables = tickwell_open(argv[1]);
    tickwell_column columns[64];
    tickwell_layout layout;
    tickwell_status status = tickwell_describe(tables, argv[2], columns, 64, &layout);
    if (status == TICKWELL_OK) {
        tickwell_reader *reader = tickwell_reader_open(tables, argv[2], &layout, TICKWELL_OLDEST, 0);
        char *row = malloc(layout.row_size);
        while ((status = tickwell_reader_poll(reader, row, layout.row_size)) == TICKWELL_OK) {
            printf("%s", argv[2]);
            for (const tickwell_column *column = columns; column < columns + layout.column_count; column++) {
                for (size_t index = 0; index == 0 || index < column->length; index++) {
                    printf(column->length ? " %s[%zu]=" : " %s=", column->name, index);
                    print_value(column, row + column->offset + 8 * index);
                }
            }
            printf("\n");
        }
    }
    fputs(tickwell_message(), stderr);
    return status != TICKWELL_EMPTY;
}
