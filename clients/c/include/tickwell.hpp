// Reads tickwell's tables from C++17: see docs/c.md. Each call is as in tickwell.h, except that handles close
// themselves and TICKWELL_ERROR is thrown as tickwell::Error.
#ifndef TICKWELL_HPP
#define TICKWELL_HPP

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "tickwell.h"

namespace tickwell {

using Timeout = std::chrono::nanoseconds;
inline constexpr Timeout forever{TICKWELL_FOREVER};

struct Error : std::runtime_error {
    explicit Error(tickwell_status cause = TICKWELL_ERROR) : std::runtime_error(tickwell_message()), status(cause) {}
    // TICKWELL_ERROR, or the notice that a look-up met.
    tickwell_status status;
};

namespace detail {

inline tickwell_status check(tickwell_status status) {
    if (status == TICKWELL_ERROR) throw Error();
    return status;
}

// For a look-up, which has no other way to say that the writer is dead or hung, or the table is being replaced.
inline bool found(tickwell_status status) {
    if (status != TICKWELL_OK && status != TICKWELL_EMPTY) throw Error(status);
    return status == TICKWELL_OK;
}

template <class T> using Owned = std::unique_ptr<T, void (*)(T *)>;

template <class T> Owned<T> own(T *handle, void (*close)(T *)) {
    if (!handle) throw Error();
    return {handle, close};
}

template <class Row> const tickwell_layout *layout() { return tickwell_layout_of(static_cast<const Row *>(nullptr)); }

// A handle that can be waited for.
template <class T, tickwell_status (*Wait)(T *, uint32_t, int64_t)> class Source {
  public:
    [[nodiscard]] tickwell_status wait(tickwell_wait how = TICKWELL_BLOCK, Timeout timeout = forever) {
        return check(Wait(get(), how, timeout.count()));
    }
    T *get() const { return handle.get(); }
    [[nodiscard]] T *release() { return handle.release(); }

  protected:
    Source(T *opened, void (*close)(T *)) : handle(own(opened, close)) {}

  private:
    Owned<T> handle;
};

}  // namespace detail

// A text column, which has no terminator when it is full.
template <size_t N> std::string_view text(const char (&column)[N]) {
    return {column, static_cast<size_t>(std::find(column, column + N, '\0') - column)};
}

inline std::optional<int64_t> units(double value, uint64_t decimals) {
    int64_t exact;
    return tickwell_units(value, decimals, &exact) == TICKWELL_OK ? std::optional(exact) : std::nullopt;
}

class Tables {
  public:
    explicit Tables(const std::string &dir = TICKWELL_DEFAULT_DIR)
        : handle(detail::own(tickwell_open(dir.c_str()), tickwell_close)) {}

    uint64_t find(const std::string &name) const {
        uint64_t instrument;
        detail::check(tickwell_find(get(), name.c_str(), &instrument));
        return instrument;
    }
    // If not, tickwell_message() says why.
    [[nodiscard]] bool safe_to_act(uint64_t instrument) const {
        return tickwell_safe_to_act(get(), instrument) == TICKWELL_OK;
    }
    [[nodiscard]] tickwell_status writer() const { return detail::check(tickwell_writer(get())); }
    const tickwell_tables *get() const { return handle.get(); }

  private:
    detail::Owned<tickwell_tables> handle;
};

// `Row` is a struct with a TICKWELL_LAYOUT.
template <class Row> class Reader : public detail::Source<tickwell_reader, tickwell_reader_wait> {
  public:
    Reader(const Tables &tables, const std::string &table, tickwell_start start = TICKWELL_NEWEST, int64_t at = 0)
        : Source(tickwell_reader_open(tables.get(), table.c_str(), detail::layout<Row>(), start, at),
                 tickwell_reader_close) {}

    void only(const std::vector<uint64_t> &instruments) {
        detail::check(tickwell_reader_only(get(), instruments.data(), instruments.size()));
    }
    [[nodiscard]] tickwell_status poll(Row &row) { return detail::check(tickwell_reader_poll(get(), &row, sizeof row)); }
    [[nodiscard]] tickwell_status next(Row &row, tickwell_wait how = TICKWELL_BLOCK, Timeout timeout = forever) {
        return detail::check(tickwell_reader_next(get(), &row, sizeof row, how, timeout.count()));
    }
    [[nodiscard]] tickwell_status read_chunk(Row *rows, size_t capacity, size_t &count) {
        return detail::check(tickwell_reader_read_chunk(get(), rows, sizeof *rows, capacity, &count));
    }
    // Throws if the writer is dead or hung, and with the status TICKWELL_RESTARTED while a reload replaces the table.
    std::optional<Row> latest(uint64_t instrument) { return look_up(tickwell_reader_latest, instrument); }
    std::optional<Row> last_known(uint64_t instrument) { return look_up(tickwell_reader_last_known, instrument); }
    uint64_t sequence(uint8_t shard = 0) const {
        uint64_t sequence;
        detail::check(tickwell_reader_sequence(get(), shard, &sequence));
        return sequence;
    }
    void seek(uint8_t shard, uint64_t sequence) { detail::check(tickwell_reader_seek(get(), shard, sequence)); }

  private:
    std::optional<Row> look_up(decltype(tickwell_reader_latest) *how, uint64_t instrument) {
        Row row;
        return detail::found(how(get(), instrument, &row, sizeof row)) ? std::optional(row) : std::nullopt;
    }
};

template <class... Rows> class Follower : public detail::Source<tickwell_follower, tickwell_follower_wait> {
  public:
    explicit Follower(Reader<Rows>... readers) : Source(open(readers...), tickwell_follower_close) {}

    [[nodiscard]] tickwell_status poll() { return detail::check(tickwell_follower_poll(get(), &last)); }
    const tickwell_step &step() const { return last; }
    // The last poll's row if it is of reader `Index`, or else null. It lasts until the next poll or wait.
    template <size_t Index> auto row() const {
        using Row = std::tuple_element_t<Index, std::tuple<Rows...>>;
        return static_cast<const Row *>(last.table == Index ? last.row : nullptr);
    }

  private:
    static tickwell_follower *open(Reader<Rows> &...readers) {
        tickwell_reader *handles[] = {readers.release()...};
        return tickwell_follower_open(handles, sizeof...(Rows));
    }
    tickwell_step last{};
};

template <class Row> class View : public detail::Source<tickwell_view, tickwell_view_wait> {
  public:
    View(const Tables &tables, const std::string &table, const std::vector<uint64_t> &only = {})
        : Source(tickwell_view_open(tables.get(), table.c_str(), detail::layout<Row>(), only.data(), only.size()),
                 tickwell_view_close) {}

    // Calls `visit(const Row *previous, const Row *row)` for each change. If it throws, the rest are lost.
    template <class Visit> [[nodiscard]] tickwell_status poll(Visit visit) {
        const tickwell_change *changes;
        size_t count;
        tickwell_status status = detail::check(tickwell_view_poll(get(), &changes, &count));
        for (size_t i = 0; i < count; i++) {
            visit(static_cast<const Row *>(changes[i].previous), static_cast<const Row *>(changes[i].row));
        }
        return status;
    }
};

struct Side {
    std::vector<tickwell_level> levels;
    size_t depth;
    double known_to;
};

struct Book {
    Side bids, asks;
};

class Books : public detail::Source<tickwell_books, tickwell_books_wait> {
  public:
    explicit Books(const Tables &tables, const std::vector<uint64_t> &only = {})
        : Source(tickwell_books_open(tables.get(), only.data(), only.size()), tickwell_books_close) {}

    [[nodiscard]] tickwell_status poll(uint64_t &changed) { return detail::check(tickwell_books_poll(get(), &changed)); }
    // The best `levels` of each side. Throws if the writer is dead or hung.
    std::optional<Book> book(uint64_t instrument, size_t levels = SIZE_MAX) {
        tickwell_side bids{}, asks{};
        if (!detail::found(tickwell_books_get(get(), instrument, &bids, &asks))) return std::nullopt;
        Book book{make_room(bids, levels), make_room(asks, levels)};
        detail::found(tickwell_books_get(get(), instrument, &bids, &asks));
        return book;
    }

  private:
    static Side make_room(tickwell_side &side, size_t levels) {
        Side room{std::vector<tickwell_level>(std::min(side.depth, levels)), side.depth, side.known_to};
        side.levels = room.levels.data();
        side.capacity = room.levels.size();
        return room;
    }
};

}  // namespace tickwell

#endif  // TICKWELL_HPP
