// The Node-API surface. src/providers/cpu/addon.ts declares it.
#include <napi.h>

#include <cstring>
#include <new>

#include "isa.h"
#include "kernels/kernels.h"
#include "system.h"
#include "threads.h"
#include "watcher.h"

namespace axten {
namespace {

// What `run` returns. For kBadIndex, the index is left in the block's first slot, as an int64.
enum Status { kDone, kBadIndex, kOutOfMemory };

// In the order of `Family`.
constexpr void (*kKernels[])(const Command&) = {runMap,    runReduce, runRows,      runSort,
                                                runMatmul, runIndex,  runAttention, runGenerate};

// A plain Node-API callback, for it is on the path of every op.
napi_value run(napi_env env, napi_callback_info info) {
  void* block;
  napi_get_cb_info(env, info, nullptr, nullptr, nullptr, &block);
  try {
    Command command;
    decodeCommand(static_cast<double*>(block), command);
    kKernels[int(command.family)](command);
    return nullptr;
  } catch (const BadIndex& error) {
    std::memcpy(block, &error.index, sizeof error.index);
    return Napi::Number::New(env, kBadIndex);
  } catch (const std::bad_alloc&) {
    return Napi::Number::New(env, kOutOfMemory);
  } catch (const BadCommand& error) {
    napi_throw_error(env, nullptr, error.reason);
    return nullptr;
  }
}

template <class Names>
Napi::Array listOf(Napi::Env env, const Names& names) {
  Napi::Array list = Napi::Array::New(env);
  for (const auto& name : names) list.Set(list.Length(), name);
  return list;
}

Napi::Object namesOf(Napi::Env env) {
  using Names = std::vector<const char*>;
#define AXTEN_NAME(name) #name,
#define AXTEN_DTYPE_NAME(id, name, ...) name,
  Names mapOps;
  for (int op = 0; op < leaves.mapOpCount; op++) mapOps.push_back(leaves.mapOps[op].name);
  Napi::Object names = Napi::Object::New(env);
  names["dtypes"] = listOf(env, Names{AXTEN_DTYPES(AXTEN_DTYPE_NAME)});
  names["families"] = listOf(env, Names{AXTEN_FAMILIES(AXTEN_NAME)});
  names["mapOps"] = listOf(env, mapOps);
  names["reduceOps"] = listOf(env, Names{AXTEN_REDUCE_OPS(AXTEN_NAME)});
  names["rowOps"] = listOf(env, Names{AXTEN_ROW_OPS(AXTEN_NAME)});
  names["sequences"] = listOf(env, Names{AXTEN_SEQUENCES(AXTEN_NAME)});
  return names;
}

// Each thread of JavaScript opens its own block of commands.
Napi::Value openKernels(const Napi::CallbackInfo& info) {
  const Napi::Env env = info.Env();
  chooseIsa(info[0].As<Napi::String>());
  if (leaves.isa == nullptr) throw Napi::Error::New(env, "this machine does not run that instruction set");
  Napi::ArrayBuffer block = Napi::ArrayBuffer::New(env, kCommandSlots * sizeof(double));
  napi_value callback;
  NAPI_THROW_IF_FAILED(env, napi_create_function(env, "run", NAPI_AUTO_LENGTH, run, block.Data(), &callback),
                       Napi::Value());
  // The function holds the block that it reads.
  Napi::Object(env, callback)["block"] = block;
  Napi::Object kernels = Napi::Object::New(env);
  kernels["isa"] = leaves.isa;
  kernels["names"] = namesOf(env);
  kernels["block"] = block;
  kernels["run"] = callback;
  return kernels;
}

char* dataOf(const Napi::Value& view) {
  void* data;
  NAPI_THROW_IF_FAILED(view.Env(), napi_get_dataview_info(view.Env(), view, nullptr, &data, nullptr, nullptr), nullptr);
  return static_cast<char*>(data);
}

Napi::Value addressOf(const Napi::CallbackInfo& info) {
  return Napi::Number::New(info.Env(), double(reinterpret_cast<std::uintptr_t>(dataOf(info[0]))));
}

template <void (*Advise)(void*, i64)>
void advise(const Napi::CallbackInfo& info) {
  Advise(dataOf(info[0]), i64(info[0].As<Napi::DataView>().ByteLength()));
}

Napi::Object init(Napi::Env env, Napi::Object exports) {
  pinLibrary();
  exports["isas"] = listOf(env, supportedIsas());
  exports["maxThreads"] = kMaxThreads;
  exports["open"] = Napi::Function::New<openKernels>(env);
  exports["addressOf"] = Napi::Function::New<addressOf>(env);
  exports["adviseHugePages"] = Napi::Function::New<advise<adviseHugePages>>(env);
  exports["discardPages"] = Napi::Function::New<advise<discardPages>>(env);
  exports["threads"] = Napi::Function::New(
      env, [](const Napi::CallbackInfo& info) { return Napi::Number::New(info.Env(), threadCount()); });
  exports["setThreads"] =
      Napi::Function::New(env, [](const Napi::CallbackInfo& info) { setThreadCount(info[0].As<Napi::Number>()); });
  exports["Watcher"] = Watcher::define(env);
  return exports;
}

}  // namespace
}  // namespace axten

using axten::init;
NODE_API_MODULE(axten, init)
