// Loaded with LD_PRELOAD. It counts the calls that change files below FAULT_ROOT, and makes number
// FAULT_AT go wrong as FAULT says. It writes that call's name and path to FAULT_LOG.
//
//   before   the call fails and does nothing; a write stops halfway
//   after    the call is carried out, and then fails
//   kill     the call is carried out, and the process dies before it sees the result
//   stop     the call is carried out, and never returns
//
// With FAULT_CALL set, only calls of that name are counted.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int is(const char *mode) { return strcmp(getenv("FAULT"), mode) == 0; }

static int is_due(const char *call, const char *path) {
  static int count;
  const char *root = getenv("FAULT_ROOT"), *only = getenv("FAULT_CALL");
  if (strncmp(path, root, strlen(root)) != 0 || (only && strcmp(only, call) != 0)) return 0;
  if (__atomic_add_fetch(&count, 1, __ATOMIC_SEQ_CST) != atoi(getenv("FAULT_AT"))) return 0;
  FILE *log = fopen(getenv("FAULT_LOG"), "w");
  fprintf(log, "%s %s", call, path);
  fclose(log);
  return 1;
}

static int is_due_on(const char *call, int descriptor) {
  char link[32], path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  return readlink(link, path, sizeof path - 1) > 0 && is_due(call, path);
}

static int fail(void) {
  if (is("kill")) kill(getpid(), SIGKILL);
  while (is("stop")) pause();
  errno = EIO;
  return -1;
}

#define FAULTY(due, call)    \
  if (!(due)) return call;   \
  if (!is("before")) call;   \
  return fail();

int fsync(int file) { FAULTY(is_due_on("fsync", file), REAL(fsync)(file)) }
int fdatasync(int file) { FAULTY(is_due_on("fsync", file), REAL(fdatasync)(file)) }
int unlink(const char *path) { FAULTY(is_due("unlink", path), REAL(unlink)(path)) }
int rename(const char *from, const char *to) { FAULTY(is_due("rename", to), REAL(rename)(from, to)) }

ssize_t write(int file, const void *bytes, size_t count) {
  if (!is_due_on("write", file)) return REAL(write)(file, bytes, count);
  REAL(write)(file, bytes, is("after") ? count : count / 2);
  return fail();
}

// Root may list any folder, so this stands in for one that belongs to someone else.
DIR *opendir(const char *path) {
  if (!getenv("FAULT_CALL") || !is_due("opendir", path)) return REAL(opendir)(path);
  errno = EACCES;
  return NULL;
}
