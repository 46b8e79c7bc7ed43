#include "backends/gpu/kernels.hpp"

#include "backends/source/helpers.hpp"
#include "core/counters.hpp"
#include "core/debug.hpp"
#include "core/lru_cache.hpp"
#include "ops/tape.hpp"

#include <cstdio>

namespace cotan::detail {
namespace {

using namespace loops;

constexpr std::size_t cached_modules = 1024;
// Room for a few short tapes.
constexpr std::size_t first_heap_bytes = 4 << 10, first_heap_bytes_per_lane = 512;

KernelArgument pointer(const void* address) { return {pack(address), sizeof address, true}; }
KernelArgument number(std::uint64_t value) { return {value, sizeof value, false}; }

// Programs that differ only in their errors' lines or their likely sizes print alike.
std::shared_ptr<KernelModule> module_for(Gpu& gpu, const PrintedKernels& printed) {
  static auto* const cache = new LruCache<KernelModule>(cached_modules);  // outlives globals
  Words key((printed.source.size() + 7) / 8);
  std::memcpy(key.data(), printed.source.data(), printed.source.size());
  key.push_back(pack(&gpu));
  return cache->find_or_make(key, [&]() -> std::shared_ptr<KernelModule> {
    return gpu.compile(printed.source, printed.signatures.size());
  });
}

}  // namespace

GpuKernels::GpuKernels(const Program& program, Gpu& gpu)
    : program_(program),
      gpu_(gpu),
      printed_(print_kernels(program,
                             gpu.traits().kind == DeviceKind::cuda ? cuda_dialect : opencl_dialect,
                             gpu.traits().most_parameters)) {
  if (program.kernels.empty()) return;
  if (should_dump("source")) std::fputs(printed_.source.c_str(), stderr);
  module_ = module_for(gpu, printed_);

  for (std::size_t k = 0; k < program.kernels.size(); ++k) {
    Tapes& tapes = tapes_.emplace_back();
    if (!printed_.signatures[k].takes_heap) continue;
    const Function& kernel = program.kernels[k];
    ValueTable<bool> is_read(kernel), is_written(kernel);
    kernel.walk(entry_block, [&](Id, const Instr& instr) {
      if (instr.writes()) is_written[kernel.base_of(instr.operands[0])] = true;
      if (instr.op == Op::copy) is_read[kernel.base_of(instr.operands[1])] = true;
      if (instr.is_access() && instr.op != Op::store)
        is_read[kernel.base_of(instr.operands[0])] = true;
    });
    for (std::size_t i = 0; i < kernel.parameters().size(); ++i)
      if (const Id id = kernel.parameters()[i]; is_read[id] && is_written[id])
        tapes.updated.push_back(
            {i, SizeFormula(kernel[id].size() * itemsize(kernel[id].type.dtype), program.symbols)});
  }
}

void GpuKernels::launch(std::size_t kernel, CallFrame& frame, const Bits* operands) const {
  const auto blocks = unpack<std::int64_t>(*operands++);
  if (blocks <= 0) return;
  const Function& function = program_.kernels[kernel];
  const KernelSignature& signature = printed_.signatures[kernel];
  Arguments arguments;
  for (const Id id : function.parameters()) {
    const Type type = function[id].type;
    arguments.push_back(
        {*operands++,
         static_cast<std::uint8_t>(type.is_buffer() ? sizeof(void*) : itemsize(type.dtype)),
         type.is_buffer()});
  }
  for (std::size_t i = 0; signature.takes_sizes && i < program_.symbols.size(); ++i)
    arguments.push_back(number(frame.sizes[i]));
  if (signature.takes_status) {
    arguments.push_back(pointer(frame.status->flag));
    arguments.push_back(pointer(frame.status->report->address()));
  }
  if (signature.takes_heap)
    run_with_tapes(kernel, blocks, arguments, frame);
  else
    queue(kernel, blocks, arguments);
}

void GpuKernels::queue(std::size_t kernel, std::int64_t blocks,
                       std::span<const KernelArgument> arguments) const {
  const KernelSignature& signature = printed_.signatures[kernel];
  Buffer table;
  KernelArgument table_argument{};
  if (signature.takes_table) {
    std::vector<Bits> words;
    for (const KernelArgument& argument : arguments) words.push_back(argument.bits);
    table = Buffer(words.size() * sizeof(Bits), &gpu_);
    gpu_.upload(table.data(), words.data(), words.size() * sizeof(Bits));
    arguments = {&(table_argument = pointer(table.data())), 1};
  }
  ++counters().launches;
  module_->launch(
      {kernel, blocks, program_.kernels[kernel].threads, arguments, signature.follows_pointers});
}

// How long the tapes grow is known only afterwards. If they did not fit, the kernel runs again.
void GpuKernels::run_with_tapes(std::size_t kernel, std::int64_t blocks, Arguments& arguments,
                                CallFrame& frame) const {
  const Tapes& tapes = tapes_[kernel];
  std::vector<Buffer> originals;
  for (const Updated& updated : tapes.updated) {
    const std::size_t bytes = updated.bytes(frame.sizes);
    gpu_.copy(originals.emplace_back(bytes, &gpu_).data(),
              unpack<void*>(arguments[updated.parameter].bits), bytes);
  }

  const std::size_t room = tapes::room_left(frame), count = arguments.size();
  const std::size_t lanes = blocks > 1 ? blocks * program_.kernels[kernel].threads : 0;
  std::size_t bytes =
      std::max(tapes.heap_bytes.load(), first_heap_bytes + lanes * first_heap_bytes_per_lane);
  while (true) {
    bytes = std::min(bytes, std::max(room, tape_heap_header));
    Buffer heap(bytes, &gpu_);
    gpu_.zero(heap.data(), tape_heap_header);
    arguments.resize(count);
    arguments.push_back(pointer(heap.data()));
    arguments.push_back(number(bytes));
    queue(kernel, blocks, arguments);

    std::uint64_t counts[2] = {};
    gpu_.download(counts, heap.data(), sizeof counts);
    const auto [asked, most_before] = counts;
    if (fetch_failure(frame) || asked <= bytes - tape_heap_header) {
      tapes.heap_bytes =
          std::min<std::size_t>(bytes, 2 * (std::max(asked, most_before) + tape_heap_header));
      if (asked == 0) return;
      frame.tape_bytes += heap.capacity();
      frame.tapes.push_back(std::move(heap));
      return;
    }
    if (bytes >= room) tapes::fail_on_size(frame);
    // Twice what is known to be needed, but other tapes may want some of the room too.
    const std::size_t needed = std::min<std::size_t>(asked + tape_heap_header, room);
    bytes = needed + std::min(needed, (room - needed) / 4);
    for (std::size_t i = 0; i < originals.size(); ++i)
      gpu_.copy(unpack<void*>(arguments[tapes.updated[i].parameter].bits), originals[i].data(),
                tapes.updated[i].bytes(frame.sizes));
  }
}

bool GpuKernels::fetch_failure(CallFrame& frame) const {
  if (frame.status == nullptr) return false;
  GpuStatus::Report report{};
  ++counters().waits;
  frame.status->report->read(&report, sizeof report);
  if (report.check == 0) return false;
  // The host launches nothing once it has failed, so this failure came first.
  frame.thrown = nullptr;
  frame.failure.check = nullptr;
  frame.failure.record(*printed_.checks[report.check - 1], report.value, report.limit);
  return true;
}

}  // namespace cotan::detail
