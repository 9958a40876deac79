#include "cli/input.h"

#include "cli/client.h"
#include "cli/format.h"
#include "cli/print.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES (64 * KIB)

const struct flag input_flag_file = {
    .name = "file",
    .letter = 'f',
    .kind = FLAG_PATH,
    .placeholder = "PATH",
    .help = "Read this file rather than standard input",
};

const char *input_message_operand(const struct call *call, size_t index)
{
    const char *operand = call_operand(call, index);
    return g_strcmp0(operand, "-") == 0 ? NULL : operand;
}

/* By whatever name, such as /dev/stdin. */
static bool is_standard_input(int fd)
{
    struct stat file;
    struct stat standard;
    return fstat(fd, &file) == 0 && fstat(STDIN_FILENO, &standard) == 0 &&
           file.st_dev == standard.st_dev && file.st_ino == standard.st_ino;
}

static bool open_path(struct input *input, const struct call *call, const char *path,
                      const char *invitation, struct error *error)
{
    *input = (struct input){.fd = STDIN_FILENO, .name = "standard input", .stop = &call->stop};
    if (path != NULL && !g_str_equal(path, "-")) {
        input->name = path;
        /* Opening a named pipe must not block while signals are held back. */
        input->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (input->fd < 0)
            return error_set_errno(error, errno, "opening %s", path);
    }
    if (isatty(input->fd))
        print_note("%s", invitation);
    else if (call_has(call, &flag_password_stdin) && is_standard_input(input->fd))
        return error_set(error, ERROR_INVALID,
                         "standard input cannot hold both the password and the data: put the data "
                         "in a file, or the password in DRAY_PASS");
    return true;
}

bool input_open(struct input *input, const struct call *call, const char *invitation,
                struct error *error)
{
    return open_path(input, call, call_text(call, &input_flag_file), invitation, error);
}

bool input_read_chunk(struct input *input, struct error *error)
{
    ssize_t size = -1;
    while (size < 0) {
        if (!stop_wait_for(input->stop, input->fd, POLLIN, NEVER))
            return error_set(error, ERROR_CANCELLED, "interrupted");
        input->chunk.size = 0;
        size = read(input->fd, buffer_reserve(&input->chunk, READ_BYTES), READ_BYTES);
        if (size < 0 && errno != EINTR && errno != EAGAIN)
            return error_set_errno(error, errno, "reading %s", input->name);
    }
    input->chunk.size = (size_t)size;
    return true;
}

void input_close(struct input *input)
{
    if (input->fd > STDIN_FILENO)
        close(input->fd);
    buffer_free(&input->chunk);
}

static bool read_whole(struct input *input, const char *noun, struct buffer *payload,
                       struct error *error)
{
    do {
        if (!input_read_chunk(input, error))
            return false;
        buffer_append(payload, buffer_slice(&input->chunk));
        if (payload->size > CLIENT_MAX_PAYLOAD_BYTES)
            return error_set(error, ERROR_TOO_LARGE, "%s is larger than %s may be (%s)",
                             input->name, noun, format_size(CLIENT_MAX_PAYLOAD_BYTES).text);
    } while (input->chunk.size > 0);
    return payload->size > 0 ||
           error_set(error, ERROR_INVALID, "%s is empty, and %s may not be", input->name, noun);
}

bool input_read_file(const struct call *call, const char *path, const char *noun,
                     struct buffer *contents, struct error *error)
{
    g_autofree char *invitation = g_strdup_printf("Type %s. Ctrl-D on a new line sends it.", noun);
    struct input input;
    bool is_read = open_path(&input, call, path, invitation, error) &&
                   read_whole(&input, noun, contents, error);
    input_close(&input);
    return is_read;
}

bool input_read_message(const struct call *call, size_t index, struct buffer *payload,
                        struct error *error)
{
    if (call_operand(call, index) != NULL && call_has(call, &input_flag_file))
        return error_set(error, ERROR_INVALID, "a MESSAGE does not go with --file: leave one out");
    const char *operand = input_message_operand(call, index);
    if (operand != NULL) {
        buffer_append(payload, slice_of_string(operand));
        return true;
    }
    return input_read_file(call, call_text(call, &input_flag_file), "a message", payload, error);
}
