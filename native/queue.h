// A background thread that runs commands in the order in which they were pushed.
#pragma once

#include <napi.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "dispatch.h"

namespace axten {

// Each push has the next ticket, counting from 1. JavaScript keeps a command's buffers alive until it has completed.
class Queue : public Napi::ObjectWrap<Queue> {
 public:
  static Napi::Function define(Napi::Env env);
  explicit Queue(const Napi::CallbackInfo& info);
  // Drops what has not started and waits for what has, as when a worker thread is terminated.
  ~Queue() override;

 private:
  struct Report {
    i64 ticket;
    Outcome outcome;
    double milliseconds;
  };

  // push(slots): queues a copy of a command. With no slots, it queues a reading of the clock.
  void push(const Napi::CallbackInfo& info);
  // completed(): the last ticket that is done.
  Napi::Value completed(const Napi::CallbackInfo& info);
  // wait(ticket): blocks until it is done.
  void wait(const Napi::CallbackInfo& info);
  // takeReports(): the outcome, with `ticket` and `milliseconds`, of each failure and clock reading since the last
  // call.
  Napi::Value takeReports(const Napi::CallbackInfo& info);

  void serve();

  std::mutex mutex_;
  std::condition_variable pushed_, finished_;
  std::deque<std::vector<double>> commands_;
  std::vector<Report> reports_;
  std::atomic<i64> completed_{0};
  bool ending_ = false;
  std::thread thread_;
};

}  // namespace axten
