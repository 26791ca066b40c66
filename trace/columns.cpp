#include "trace/columns.h"

#include <algorithm>

namespace vramscope::trace {
namespace {

void put_varint(std::string& out, u64 value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

void put_sized(std::string& out, std::string_view bytes) {
  put_varint(out, bytes.size());
  out.append(bytes);
}

}  // namespace

void ColumnWriter::add_change(u64 value) {
  if (repeats_ != 0) bytes_.append(repeats_, '\0');
  const u64 delta = value - last_;
  put_varint(bytes_, (delta << 1) ^ -(delta >> 63));
  last_ = value;
  repeats_ = 0;
}

void ColumnWriter::move_to(std::string& out) {
  put_sized(out, bytes_);
  bytes_.clear();
  last_ = repeats_ = 0;
}

std::string_view ColumnReader::sized_bytes() {
  const u64 claimed = varint();
  const std::string_view bytes(at_, std::min<u64>(claimed, end_ - at_));
  at_ += bytes.size();
  return bytes;
}

void BatchWriter::add(std::uint8_t kind, Moment moment, std::span<const u64> fields,
                      std::string_view text) {
  kinds_.push_back(static_cast<char>(kind));
  threads_.add(moment.thread);
  times_.add(moment.time_us);
  auto& columns = columns_[kind];
  if (columns.size() < fields.size()) columns.resize(fields.size());
  for (std::size_t i = 0; i < fields.size(); ++i) columns[i].add(fields[i]);
  if (kind == Text::kKind) put_sized(texts_, text);
}

std::string BatchWriter::take() {
  std::string out;
  put_sized(out, kinds_);
  threads_.move_to(out);
  times_.move_to(out);
  put_sized(out, texts_);
  kinds_.clear();
  texts_.clear();
  for (std::size_t kind = 0; kind < columns_.size(); ++kind) {
    if (columns_[kind].empty()) continue;
    put_varint(out, kind);
    put_varint(out, columns_[kind].size());
    for (ColumnWriter& column : columns_[kind]) column.move_to(out);
  }
  return out;
}

BatchReader::BatchReader(std::string_view bytes) : columns_(kMaxFields) {
  ColumnReader in(bytes);
  kinds_ = in.sized_bytes();
  threads_ = ColumnReader(in.sized_bytes());
  times_ = ColumnReader(in.sized_bytes());
  texts_ = ColumnReader(in.sized_bytes());
  while (!in.empty()) {
    std::uint16_t& first = first_column_[in.varint() & 0xff];
    if (first == 0) {
      first = static_cast<std::uint16_t>(columns_.size());
      columns_.resize(columns_.size() + kMaxFields);
    }
    const u64 count = in.varint();
    for (u64 field = 0; field < count && !in.empty(); ++field) {
      const std::string_view column = in.sized_bytes();
      if (field < kMaxFields) columns_[first + field] = ColumnReader(column);
    }
  }
}

}  // namespace vramscope::trace
