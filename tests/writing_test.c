/* A file appears whole or not at all, and a write that fails is an error. */
#include "tests/support/command.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOBODY 65534

static enum berth_status write_new(const char *path)
{
    return berth_file_write(path, "new text", 8, &fault);
}

START_TEST(a_write_that_breaks_off_leaves_the_old_file_and_nothing_else)
{
    struct rlimit before;

    shell(0, "mkdir out && echo old >out/kept");
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &before), 0);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max}); /* Check writes files too */
    const enum berth_status absent = write_new("out/absent");
    const enum berth_status kept = write_new("out/kept");
    setrlimit(RLIMIT_FSIZE, &before);
    ck_assert_int_eq(absent, BERTH_IO_ERROR);
    FAILS(kept, BERTH_IO_ERROR, "out/kept: cannot write: File too large");
    ck_assert_str_eq(shell(0, "ls -A out; cat out/kept").out, "kept\nold\n");
}
END_TEST

/* The reader has gone. */
static int closed_pipe(void)
{
    int ends[2];

    ck_assert(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], 9) == 9);
    return 9;
}

START_TEST(a_closed_pipe_does_not_end_the_callers_program)
{
    FAILS(write_new(format("/dev/fd/%d", closed_pipe())), BERTH_IO_ERROR, "Broken pipe");
}
END_TEST

START_TEST(what_may_not_be_written_is_left_alone)
{
    shell(0, "mkdir -m 555 shut && mkdir -m 777 open && echo old >open/kept && chmod 444 open/kept"
             " && chmod 755 .");
    if (geteuid() == 0 && seteuid(NOBODY) != 0)
        return;
    const enum berth_status folder = write_new("shut/a");
    const enum berth_status file = write_new("open/kept");
    const bool restored = seteuid(getuid()) == 0;
    ck_assert(restored && folder == BERTH_IO_ERROR);
    FAILS(file, BERTH_IO_ERROR, "open/kept: cannot write: Permission denied");
    ck_assert_str_eq(shell(0, "ls -A shut; cat open/kept").out, "old\n");
}
END_TEST

START_TEST(links_and_modes_are_kept)
{
    shell(0, "mkdir d && echo old >d/old && chmod 640 d/old && ln -s old d/a && ln -s new d/b && "
             "ln -s loop loop");
    OK(write_new("d/a"));
    OK(write_new("d/b"));
    ck_assert_str_eq(shell(0, "cat d/old d/new; readlink d/a d/b; stat -c %a d/old").out,
                     "new textnew textold\nnew\n640\n");
    FAILS(write_new("loop"), BERTH_IO_ERROR, "loop: cannot write: Too many levels");
}
END_TEST

static void write_inputs(void)
{
    write_text("g.berth", "dim n = 1\ninput x : f32[n]\ny = relu(x)\noutput y\n");
    write_text("l.csv", "lower,upper,size,offset\n0,1,2,0\n");
}

START_TEST(a_file_that_is_the_standard_output_is_added_to)
{
    write_inputs();
    HAS(shell(0, "echo first >log; $berth pack l.csv -o /dev/stdout >>log; cat log").out,
        "first\nid,lower", "lower bound");
}
END_TEST

static const char *const printing[] = {
    "plan g.berth", "plan g.berth --json", "fit g.berth --vary n --budget 1KiB",
    "pack l.csv",   "check l.csv --json",  "--help",
};

START_TEST(a_result_that_cannot_be_printed_is_an_error)
{
    const char *const ends[][2] = {{">/dev/full", "No space left"},
                                   {format(">&%d", closed_pipe()), "Broken pipe"},
                                   {">&-", "Bad file descriptor"}};

    write_inputs();
    for (size_t i = 0; i < COUNT(ends); i++)
        HAS(shell(2, format("$berth %s %s", printing[_i], ends[i][0])).err,
            "cannot write the standard output", ends[i][1]);
}
END_TEST

static const char *const saving[] = {
    "plan g.berth -o",    "plan g.berth --csv",    "plan g.berth --html",
    "plan g.berth --svg", "plan g.berth --header", "fit g.berth --vary n --budget 1KiB -o",
    "pack l.csv -o",      "pack l.csv --html",
};

START_TEST(a_file_that_cannot_be_saved_is_an_error)
{
    write_inputs();
    HAS(shell(2, format("$berth %s absent/f", saving[_i])).err, "absent/f: cannot write: No such");
    HAS(shell(0, format("mkdir d; echo old >d/f; (ulimit -f 0; $berth %s d/f; echo $?) 2>&1 | cat;"
                        "ls -A d; cat d/f",
                        saving[_i]))
            .out,
        "d/f: cannot write: File too large\n2\nf\nold\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_write_that_breaks_off_leaves_the_old_file_and_nothing_else);
    tcase_add_test(tests, a_closed_pipe_does_not_end_the_callers_program);
    tcase_add_test(tests, what_may_not_be_written_is_left_alone);
    tcase_add_test(tests, links_and_modes_are_kept);
    tcase_add_test(tests, a_file_that_is_the_standard_output_is_added_to);
    ADD_LOOP(tests, a_result_that_cannot_be_printed_is_an_error, printing);
    ADD_LOOP(tests, a_file_that_cannot_be_saved_is_an_error, saving);
}
