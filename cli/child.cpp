#include "cli/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

namespace vramscope {
namespace {

constexpr std::array kPassedOn{SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                               SIGUSR2, SIGALRM, SIGABRT, SIGXCPU};

// Long enough for a scheduler that signals a job's processes one by one.
constexpr timespec kWitnessPatience{0, 100'000'000};

}  // namespace

Child::Child(const std::vector<std::string>& command) {
  sigemptyset(&handled_);
  for (const int signal : kPassedOn) sigaddset(&handled_, signal);
  sigaddset(&handled_, SIGCHLD);
  sigprocmask(SIG_BLOCK, &handled_, &original_mask_);
  const sighandler_t on_child = std::signal(SIGCHLD, SIG_DFL);  // If ignored, no status is kept.

  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& argument : command)
    arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);

  std::array<int, 2> report{};
  pid_ = pipe2(report.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (pid_ < 0) throw CannotStart{errno};
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // The one signal that cannot be passed on.
    std::signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
    execvp(arguments[0], arguments.data());
    const int error = errno;
    _exit(write(report[1], &error, sizeof error) > 0 ? 127 : 126);
  }
  close(report[1]);
  int error = 0;
  const bool failed = read(report[0], &error, sizeof error) > 0;
  close(report[0]);
  if (failed) throw CannotStart{error};
  start_witness();
}

// Ctrl-C, `timeout` and schedulers signal the whole group or job, so the command has that signal
// already, and a second one would turn its graceful shutdown into a forced one. A sibling that only
// waits tells the two cases apart.
void Child::start_witness() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  witness_ = fork();
  if (witness_ == 0) {
    prctl(PR_SET_NAME, "signal-witness");  // So that `pkill vramscope` passes it by.
    close(ends[0]);
    for (int signal = 0; read(ends[1], &signal, sizeof signal) > 0;) {
      sigset_t wanted;
      sigemptyset(&wanted);
      sigaddset(&wanted, signal);
      const bool seen = sigtimedwait(&wanted, nullptr, &kWitnessPatience) == signal;
      if (write(ends[1], &seen, sizeof seen) < 0) break;
    }
    _exit(0);
  }
  close(ends[1]);
  witness_socket_ = ends[0];
}

bool Child::witness_saw(int signal) const {
  bool seen = false;
  return send(witness_socket_, &signal, sizeof signal, MSG_NOSIGNAL) > 0 &&
         read(witness_socket_, &seen, sizeof seen) > 0 && seen;
}

Ending Child::wait() {
  int status = 0;
  while (waitpid(pid_, &status, WNOHANG) == 0) {
    const int signal = sigwaitinfo(&handled_, nullptr);
    if (signal <= 0 || signal == SIGCHLD) continue;
    const bool has_it = witness_saw(signal) && getpgid(pid_) == getpgrp();
    // `timeout` signals its child and then the group, which for the command is one signal.
    sigset_t repeat;
    sigemptyset(&repeat);
    sigaddset(&repeat, signal);
    if (const timespec now{}; has_it && sigtimedwait(&repeat, nullptr, &now) == signal) continue;
    if (!has_it) kill(pid_, signal);
  }
  close(witness_socket_);
  if (witness_ > 0) waitpid(witness_, nullptr, 0);
  // A signal that ended the command must not also cost the report. A later one may.
  for (const timespec now{}; sigtimedwait(&handled_, nullptr, &now) > 0;) {
  }
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  if (WIFSIGNALED(status)) return {.signal = WTERMSIG(status)};
  return {.exit_code = WEXITSTATUS(status)};
}

void end_as(const Ending& ending) {
  std::fflush(nullptr);
  if (ending.signal) {
    const auto signal = static_cast<int>(*ending.signal);
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);  // It would replace the command's.
    prctl(PR_SET_DUMPABLE, 0);
    std::signal(signal, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    raise(signal);
    std::_Exit(128 + signal);
  }
  std::_Exit(static_cast<int>(ending.exit_code.value_or(0)));
}

}  // namespace vramscope
