/* Stands between a program and its caller without either noticing. */
#include "cli/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CANNOT_RUN = 126,
    NOT_FOUND = 127,
    SIGNALLED = 128
};

static struct ending not_started(int cause)
{
    return (struct ending){cause, 0, cause == ENOENT ? NOT_FOUND : CANNOT_RUN};
}

/* The terminal's signals reach the program by themselves. */
static struct ending await(pid_t child, const sigset_t *watched)
{
    int status = 0;

    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t info;

        if (sigwaitinfo(watched, &info) > 0 && info.si_signo != SIGCHLD &&
            info.si_code != SI_KERNEL && info.si_pid != child)
            kill(child, info.si_signo);
    }
    return WIFSIGNALED(status) ? (struct ending){0, WTERMSIG(status), SIGNALLED + WTERMSIG(status)}
                               : (struct ending){0, 0, WEXITSTATUS(status)};
}

struct ending run_child(char *const *arguments, char *const *environment)
{
    static const int signals[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT,
                                  SIGTERM, SIGALRM, SIGUSR1, SIGUSR2};
    struct sigaction on_child;
    sigset_t watched;
    sigset_t before;
    int ends[2]; /* of a pipe that closes when the program starts, or else tells why not */
    int cause = 0;

    if (pipe2(ends, O_CLOEXEC) != 0)
        return not_started(errno);
    sigemptyset(&watched);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaddset(&watched, signals[i]);
    sigprocmask(SIG_BLOCK, &watched, &before);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    const pid_t child = fork();
    if (child == 0) {
        sigaction(SIGCHLD, &on_child, NULL);
        sigprocmask(SIG_SETMASK, &before, NULL);
        execvpe(arguments[0], arguments, environment);
        cause = errno;
        _exit(write(ends[1], &cause, sizeof cause) > 0 ? NOT_FOUND : CANNOT_RUN);
    }
    cause = child < 0 ? errno : 0;
    close(ends[1]);
    const bool started = child > 0 && read(ends[0], &cause, sizeof cause) <= 0;
    close(ends[0]);
    const struct ending ending = child > 0 ? await(child, &watched) : not_started(cause);
    /* A signal for the whole group must not cost the report, nor a closed pipe the status. */
    while (sigtimedwait(&watched, NULL, &(struct timespec){0}) > 0)
        continue;
    signal(SIGPIPE, SIG_IGN);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return started ? ending : not_started(cause);
}

void end_like(struct ending ending)
{
    sigset_t only;

    fflush(NULL);
    if (ending.signal) {
        /* A second core file would replace the program's. */
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(ending.signal, SIG_DFL);
        sigemptyset(&only);
        sigaddset(&only, ending.signal);
        sigprocmask(SIG_UNBLOCK, &only, NULL);
        raise(ending.signal);
    }
    exit(ending.status);
}
