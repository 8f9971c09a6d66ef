#include "queue.h"

#include <chrono>
#include <system_error>

namespace axten {

Napi::Function Queue::define(Napi::Env env) {
  return DefineClass(env, "Queue",
                     {InstanceMethod<&Queue::push>("push"), InstanceMethod<&Queue::completed>("completed"),
                      InstanceMethod<&Queue::wait>("wait"), InstanceMethod<&Queue::takeReports>("takeReports")});
}

Queue::Queue(const Napi::CallbackInfo& info) : ObjectWrap(info) {
  try {
    thread_ = std::thread(&Queue::serve, this);
  } catch (const std::system_error& error) {
    throw Napi::Error::New(info.Env(), error.what());
  }
}

Queue::~Queue() {
  std::unique_lock<std::mutex> lock(mutex_);
  ending_ = true;
  lock.unlock();
  pushed_.notify_one();
  thread_.join();
}

void Queue::push(const Napi::CallbackInfo& info) {
  const Napi::Float64Array slots = info[0].As<Napi::Float64Array>();
  std::vector<double> command(slots.Data(), slots.Data() + slots.ElementLength());
  std::unique_lock<std::mutex> lock(mutex_);
  commands_.push_back(std::move(command));
  lock.unlock();
  pushed_.notify_one();
}

Napi::Value Queue::completed(const Napi::CallbackInfo& info) {
  return Napi::Number::New(info.Env(), double(completed_));
}

void Queue::wait(const Napi::CallbackInfo& info) {
  const i64 ticket = info[0].As<Napi::Number>().Int64Value();
  std::unique_lock<std::mutex> lock(mutex_);
  finished_.wait(lock, [&] { return completed_ >= ticket; });
}

Napi::Value Queue::takeReports(const Napi::CallbackInfo& info) {
  std::vector<Report> taken;
  std::unique_lock<std::mutex> lock(mutex_);
  taken.swap(reports_);
  lock.unlock();
  Napi::Array list = Napi::Array::New(info.Env());
  for (const Report& report : taken) {
    Napi::Object entry = describe(info.Env(), report.outcome);
    entry["ticket"] = double(report.ticket);
    entry["milliseconds"] = report.milliseconds;
    list.Set(list.Length(), entry);
  }
  return list;
}

void Queue::serve() {
  std::unique_lock<std::mutex> lock(mutex_);
  while (pushed_.wait(lock, [&] { return ending_ || !commands_.empty(); }), !ending_) {
    std::vector<double> command = std::move(commands_.front());
    commands_.pop_front();
    lock.unlock();
    const Outcome outcome = command.empty() ? Outcome{} : execute(command.data());
    const std::chrono::duration<double, std::milli> now = std::chrono::steady_clock::now().time_since_epoch();
    lock.lock();
    if (command.empty() || outcome.status != Status::done) reports_.push_back({completed_ + 1, outcome, now.count()});
    completed_++;
    finished_.notify_one();
  }
}

}  // namespace axten
