#include "trace/stream.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "trace/ring.h"

namespace vramscope::trace {

class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path) {
    const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status{};
    if (fd < 0 || fstat(fd, &status) != 0) {
      error_ = errno;
    } else if (S_ISREG(status.st_mode) && status.st_size > 0) {
      void* memory = mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED, fd, 0);
      if (memory == MAP_FAILED) {
        error_ = errno;
      } else {
        bytes_ = {static_cast<const char*>(memory), static_cast<std::size_t>(status.st_size)};
      }
    }
    if (fd >= 0) close(fd);
  }
  MappedFile(const MappedFile&) = delete;
  ~MappedFile() {
    if (!bytes_.empty()) munmap(memory(), bytes_.size());
  }

  std::string_view bytes() const { return bytes_; }
  void* memory() const { return const_cast<char*>(bytes_.data()); }
  int error() const { return error_; }

 private:
  std::string_view bytes_;
  int error_ = 0;
};

namespace {

std::filesystem::path ring_path(std::filesystem::path stream) {
  return stream.replace_extension(kRingSuffix);
}

// A file cut inside its header passes, as a stream with nothing in it.
FileHeader checked_header(const MappedFile& file, const std::filesystem::path& path) {
  if (file.error() != 0) {
    throw Error("cannot read " + path.string() + ": " + std::strerror(file.error()));
  }
  FileHeader header;
  file.bytes().copy(reinterpret_cast<char*>(&header), sizeof header);
  if (header.magic != kStreamMagic) throw Error(path.string() + " is not a vramscope trace file");
  if (header.version > kFormatVersion) {
    throw Error(path.string() + " has format version " + std::to_string(header.version) +
                ", which needs a newer vramscope");
  }
  return header;
}

bool is_ring(const MappedFile& file) {
  if (file.bytes().size() < sizeof(RingHeader)) return false;
  const auto& header = *static_cast<const RingHeader*>(file.memory());
  return header.magic == kRingMagic && std::has_single_bit(header.words) &&
         header.words <= file.bytes().size() / 8 &&
         Ring::bytes_for(header.words) == file.bytes().size();
}

// The tracer's lock lasts as long as its mapping.
bool ring_in_use(const std::filesystem::path& path) {
  const int fd = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (fd < 0) return errno != ENOENT;
  const bool in_use = flock(fd, LOCK_EX | LOCK_NB) != 0;
  close(fd);
  return in_use;
}

}  // namespace

FileHeader read_file_header(const std::filesystem::path& path) {
  return checked_header(MappedFile(path), path);
}

Stream::Stream(std::filesystem::path path) : path_(std::move(path)) {
  // The ring is copied before the file is mapped. A running writer releases a record only once it
  // is in the file, so each one is in at least one of the two.
  const MappedFile ring_file(ring_path(path_));
  std::vector<RingHeader> ring_copy;
  if (is_ring(ring_file)) {
    ring_copy = std::vector<RingHeader>(ring_file.bytes().size() / sizeof(RingHeader) + 1);
    std::memcpy(static_cast<void*>(ring_copy.data()), ring_file.memory(), ring_file.bytes().size());
  }

  file_ = std::make_unique<MappedFile>(path_);
  checked_header(*file_, path_);
  std::string_view rest = file_->bytes();
  rest.remove_prefix(std::min(rest.size(), sizeof(FileHeader)));
  index(rest);
  good_bytes_ = file_->bytes().size() - rest.size();
  damaged_ = !rest.empty() || good_bytes_ < sizeof(FileHeader);

  if (!ring_copy.empty() && ring_copy[0].tail <= position_) {
    const Ring ring(ring_copy.data());
    const u64 limit = std::clamp<u64>(ring.header().head, position_,
                                      position_ + std::min(ring.header().words, ~position_));
    add_unwritten(
        RingEncoder().encode(ring, position_, limit, RingEncoder::Mode::kRecovering).chunks);
    damaged_ = good_bytes_ < sizeof(FileHeader);  // A chunk cut by a kill was still in the ring.
  }
  whole_ = whole_ && !damaged_;
}

Stream::Stream(Stream&&) noexcept = default;
Stream::~Stream() = default;

void Stream::index(std::string_view& bytes) {
  for (std::string_view rest = bytes; const auto chunk = take_chunk(rest); bytes = rest) {
    if (chunk->header.type == ChunkType::kTimeline) {
      if (chunk->header.begin != position_) return;
      position_ = chunk->header.end;
      lost_ = chunk->header.lost;
      whole_ = chunk->header.last != 0;
    }
    chunks_.push_back(*chunk);
  }
}

void Stream::add_unwritten(std::string chunks) {
  std::string_view bytes = unwritten_.emplace_back(std::move(chunks));
  index(bytes);
}

void Stream::add_facts(std::string_view batch) {
  std::string chunk;
  append_chunk(chunk, {.type = ChunkType::kFacts}, batch);
  add_unwritten(std::move(chunk));
}

void Stream::seal() {
  if (damaged_ || ring_in_use(ring_path(path_))) return;
  if (truncate(path_.c_str(), static_cast<off_t>(good_bytes_)) != 0) return;
  for (const std::string& chunks : unwritten_) {
    if (append_to_file(path_, chunks) != 0) {
      // The ring stays, so the file is as good as it was.
      [[maybe_unused]] const int result = truncate(path_.c_str(), static_cast<off_t>(good_bytes_));
      return;
    }
  }
  unlink(ring_path(path_).c_str());
}

}  // namespace vramscope::trace
