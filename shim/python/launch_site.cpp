#include "python/launch_site.hpp"

#include <cstdlib>

#include "python/code_deaths.hpp"

namespace cuhang::python {

struct SiteCache::Scratch {
  std::array<Address, 2 * most_links> key;
  std::array<Address, most_links> links;  // Of the last walk.
  std::size_t link_count;
  std::array<RawFrame, most_links> frames;
  NameBuffer names;
};

namespace {

static_assert(2 * SiteCache::most_links <= SiteTable::longest_key);

template <class T>
T at(Address address) {
  return *load<T>(OwnMemory{}, address);
}

// Each link must be loaded before the next, and that wait is the cost of a hit: all else here fits in its shadow.
// `write` stores a link's words, and returns one that stands for them in the hash.
template <std::size_t words_per_link>
SiteTable::Key make_key(Address link, Offset previous, auto& scratch, auto write) {
  // Frames mostly lie where they lay last time, and the driver has pushed them out of the cache since.
  for (const Address old : std::span(scratch.links).first(scratch.link_count))
    __builtin_prefetch(reinterpret_cast<const void*>(old + previous));
  Address* out = scratch.key.data();
  Address* links = scratch.links.data();
  Address* next = out;
  const Address* end = out + words_per_link * SiteCache::most_links;
  std::uint64_t hash = 0;
  for (; link != 0 && next != end; link = at<Address>(link + previous), next += words_per_link) {
    hash = (hash + write(*links++ = link, next)) * 0x9e37'79b9'7f4a'7c15;
  }
  scratch.link_count = links - scratch.links.data();
  return {{out, next}, hash};
}

// A key settles all that the walker would say of a stack, for as long as its code objects live, and holds an address
// inside each of those.
SiteTable::Key key_of(const Layout& layout, Address innermost, auto& scratch) {
  const Layout::FrameState frame = layout.frame;
  if (layout.has_frame_objects()) {
    return make_key<2>(innermost, frame.previous, scratch, [frame](Address link, Address* words) {
      const Address code = words[0] = at<Address>(link + frame.code);
      return code + ((words[1] = at<std::uint32_t>(link + frame.instruction)) << 32);
    });
  }
  if (frame.bytecode_copy != absent) {  // The instruction lies outside the code object.
    return make_key<2>(innermost, frame.previous, scratch, [frame](Address link, Address* words) {
      words[0] = at<Address>(link + frame.code);
      return words[1] = at<Address>(link + frame.instruction);
    });
  }
  if (frame.is_entry != absent) {  // Instructions are at even addresses.
    return make_key<1>(innermost, frame.previous, scratch, [frame](Address link, Address* words) {
      return words[0] = at<Address>(link + frame.instruction) + at<std::uint8_t>(link + frame.is_entry);
    });
  }
  return make_key<1>(innermost, frame.previous, scratch, [frame](Address link, Address* words) {
    return words[0] = at<Address>(link + frame.instruction);
  });
}

bool still_holds(SiteTable::Entry& entry, const SiteTable::Key& key) {
  if (!code_deaths::watching()) return false;
  const std::uint64_t total = code_deaths::total();
  if (entry.total_deaths == total) return true;
  if (entry.near_deaths != code_deaths::near(key.words)) return false;
  entry.total_deaths = total;
  return true;
}

}  // namespace

SiteCache::~SiteCache() { std::free(scratch_); }

std::uint32_t SiteCache::find_site(const Interpreter& interpreter, Interner intern) {
  const Address innermost = interpreter.innermost_frame();
  if (innermost == 0) return 0;
  if (!scratch_) scratch_ = static_cast<Scratch*>(std::calloc(1, sizeof(Scratch)));
  if (!scratch_) return 0;

  const SiteTable::Key key = key_of(interpreter.build().layout, innermost, *scratch_);
  SiteTable::Entry* entry = table_.find(key);
  if (entry && still_holds(*entry, key)) [[likely]] {
    return entry->site;
  }
  const std::uint32_t site = intern_stack(interpreter.build(), innermost, intern);
  if (site != 0) remember(key, site);
  return site;
}

[[gnu::noinline]] std::uint32_t SiteCache::intern_stack(const Build& build, Address innermost, Interner intern) {
  const OwnMemory memory;
  const Walker walker(memory, build);
  std::uint32_t site = 0;
  for (std::size_t depth = walker.walk(innermost, scratch_->frames).count; depth > 0; --depth) {
    const auto frame = walker.describe(scratch_->frames[depth - 1], scratch_->names);
    site = frame ? intern.call(intern.context, site, *frame) : 0;
    if (site == 0) break;
  }
  return site;
}

// The key is looked up afresh, as `intern` may have cleared the table.
[[gnu::noinline]] void SiteCache::remember(const SiteTable::Key& key, std::uint32_t site) {
  if (!code_deaths::watching()) {
    table_.clear();  // What it holds could not be trusted even if the destructor came back.
    return;
  }
  SiteTable::Entry* entry = table_.find(key);
  if (!entry) entry = table_.add(key);
  if (!entry) return;
  entry->site = site;
  entry->total_deaths = code_deaths::total();
  entry->near_deaths = code_deaths::near(key.words);
}

}  // namespace cuhang::python
