/* The files of a command: each output can be written, and is no other of them. */
#include "cli/commands.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* A file that exists is known by its inode, and any other by the path that it would have. */
struct known_file {
    dev_t device;
    ino_t inode;
    char *future_path;
    size_t position; /* among the files as they were added */
    enum file_use use;
    const char *role;
    char *path;
};

/* Takes over the file's paths, also when it fails. */
static enum berth_status keep(struct files *files, struct known_file file,
                              struct berth_error *error)
{
    const bool is_full = (files->count & (files->count - 1)) == 0;
    struct known_file *items =
        is_full ? reallocarray(files->items, files->count + 1, 2 * sizeof *items) : files->items;

    files->items = items ? items : files->items;
    if (!items || !file.path) {
        free(file.future_path);
        free(file.path);
        return NO_MEMORY(error);
    }
    file.position = files->count;
    items[files->count++] = file;
    return BERTH_OK;
}

static bool is_written(enum file_use use)
{
    return use >= FILE_REPLACED;
}

enum berth_status add_known_file(struct files *files, enum file_use use, const char *role,
                                 const char *path, struct berth_error *error)
{
    struct known_file file = {.use = use, .role = role};
    struct stat about;

    if (!path)
        return BERTH_OK;
    const bool exists = stat(path, &about) == 0;
    /* An absent input counts too, unless nothing can be written there. */
    const enum berth_status status = is_written(use) || !exists
                                         ? berth_file_check_write(path, &file.future_path, error)
                                         : BERTH_OK;
    if (status != BERTH_OK)
        return is_written(use) || status == BERTH_NO_MEMORY ? status : BERTH_OK;
    if (is_written(use) && !file.future_path)
        file.use = FILE_ADDED_TO;
    if (exists) {
        free(file.future_path);
        file.future_path = NULL;
        file.device = about.st_dev;
        file.inode = about.st_ino;
    }
    /* A pipe or a device may take several outputs. */
    if (exists ? !S_ISREG(about.st_mode) : !file.future_path)
        return BERTH_OK;
    file.path = strdup(path);
    return keep(files, file, error);
}

static enum berth_status add_stream(struct files *files, int fd, const char *role,
                                    struct berth_error *error)
{
    struct stat about;

    if (fstat(fd, &about) != 0 || !S_ISREG(about.st_mode))
        return BERTH_OK;
    return keep(
        files,
        (struct known_file){about.st_dev, about.st_ino, .use = FILE_STREAM, role, strdup(role)},
        error);
}

static enum berth_status add_inputs(struct files *files, enum command_bit command,
                                    const struct options *options, struct berth_error *error)
{
    const enum file_use use = command == FOR_PACK ? FILE_REVISED : FILE_READ;
    const char *role = command == FOR_PACK     ? "the lifetimes"
                       : command == FOR_RECORD ? "the program, or an argument of it"
                                               : "the graph";

    /* A program's name without a slash is found in PATH, not here. */
    for (size_t i = command == FOR_RECORD && options->operand_count > 0 &&
                    !strchr(options->operands[0], '/');
         i < options->operand_count; i++)
        TRY(add_known_file(files, use, role, options->operands[i], error));
    TRY(add_known_file(files, use, role, options->input, error));
    TRY(add_known_file(files, FILE_REVISED, "--plan", options->plan_in, error));
    TRY(add_known_file(files, FILE_READ, "--target", options->target, error));
    for (size_t i = 0; i < options->input_count; i++)
        TRY(add_known_file(files, FILE_READ, "--input", options->inputs[i].path, error));
    TRY(add_stream(files, STDOUT_FILENO, "the standard output", error));
    return add_stream(files, STDERR_FILENO, "the standard error", error);
}

static enum berth_status add_graph_files(struct files *files, const struct berth_graph *graph,
                                         struct berth_error *error)
{
    for (size_t i = 0; i < berth_graph_file_count(graph); i++) {
        const struct berth_graph_file *file = berth_graph_file(graph, i);

        TRY(add_known_file(files, FILE_READ,
                           file->kind == BERTH_GRAPH_FILE_KERNEL ? "a kernel of the graph"
                                                                 : "data of the graph",
                           file->path, error));
    }
    return BERTH_OK;
}

static enum berth_status add_outputs(struct files *files, const struct options *options,
                                     struct berth_error *error)
{
    const struct named_file others[] = {{"--html", options->exports[BERTH_EXPORT_HTML]},
                                        {"--svg", options->exports[BERTH_EXPORT_SVG]},
                                        {"--csv", options->exports[BERTH_EXPORT_CSV]},
                                        {"--header", options->exports[BERTH_EXPORT_HEADER]},
                                        {"--trace", options->trace},
                                        {"--report", options->report}};

    TRY(add_known_file(files, FILE_REVISION, "-o", options->output, error));
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        TRY(add_known_file(files, FILE_REPLACED, others[i].name, others[i].path, error));
    return BERTH_OK;
}

static int compare_identities(const struct known_file *a, const struct known_file *b)
{
    if (a->future_path || b->future_path)
        return strcmp(a->future_path ? a->future_path : "", b->future_path ? b->future_path : "");
    return a->device != b->device ? COMPARE(a->device, b->device) : COMPARE(a->inode, b->inode);
}

/* Each file's uses come together: the inputs, and then the outputs in their order. */
static int compare_files(const void *left, const void *right)
{
    const struct known_file *a = left;
    const struct known_file *b = right;
    const int order = compare_identities(a, b);

    if (order != 0)
        return order;
    return is_written(a->use) && is_written(b->use) ? COMPARE(a->position, b->position)
                                                    : COMPARE(a->use, b->use);
}

static bool destroys(const struct known_file *later, const struct known_file *earlier)
{
    if (later->use == FILE_ADDED_TO)
        return earlier->use != FILE_STREAM && earlier->use != FILE_ADDED_TO;
    return is_written(later->use) && !(later->use == FILE_REVISION && earlier->use == FILE_REVISED);
}

static enum berth_status find_clash(struct files *files, struct berth_error *error)
{
    if (files->count > 1)
        qsort(files->items, files->count, sizeof *files->items, compare_files);
    for (size_t i = 1; i < files->count; i++) {
        const struct known_file *file = &files->items[i];

        if (compare_identities(file - 1, file) == 0 && destroys(file, file - 1))
            return USAGE(error, "%s: %.2000s is also another of this command's files (%s)",
                         file->role, file->path, file[-1].role);
    }
    return BERTH_OK;
}

enum berth_status check_known_files(struct files *files, enum command_bit command,
                                    const struct options *options, const struct berth_graph *graph,
                                    struct berth_error *error)
{
    bool writes = false;

    TRY(add_outputs(files, options, error));
    for (size_t i = 0; i < files->count; i++)
        writes |= is_written(files->items[i].use);
    if (!writes)
        return BERTH_OK;
    TRY(add_inputs(files, command, options, error));
    if (graph)
        TRY(add_graph_files(files, graph, error));
    return find_clash(files, error);
}

void free_files(struct files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i].future_path);
        free(files->items[i].path);
    }
    free(files->items);
}

enum berth_status check_files(enum command_bit command, const struct options *options,
                              const struct berth_graph *graph, struct berth_error *error)
{
    struct files files = {0};
    const enum berth_status status = check_known_files(&files, command, options, graph, error);

    free_files(&files);
    return status;
}
