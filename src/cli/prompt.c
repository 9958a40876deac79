#include "cli/prompt.h"

#include "base/split.h"
#include "cli/failure.h"
#include "cli/lines.h"
#include "cli/print.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_LINE_BYTES = 1024,
    MAX_PASSWORD_BYTES = MAX_LINE_BYTES / 2, /* so that a line cut short is never taken for one */
};

static struct slice read_line(char room[static MAX_LINE_BYTES])
{
    size_t size = 0;
    for (int byte = getchar(); byte != EOF && byte != '\n' && size < MAX_LINE_BYTES;
         byte = getchar())
        room[size++] = (char)byte;
    return slice_of(room, size);
}

static bool check_password_line(struct slice line, struct error *error)
{
    if (line.size == 0)
        return error_set(error, ERROR_INVALID,
                         "standard input has no password: its line is empty or missing");
    if (slice_contains(line, '\0'))
        return error_set(error, ERROR_INVALID,
                         "the password has a NUL byte: if it is UTF-16, save it as UTF-8");
    return line.size < MAX_PASSWORD_BYTES ||
           error_set(error, ERROR_INVALID,
                     "the line on standard input is too long to be a password");
}

char *prompt_password(const char *invitation, struct error *error)
{
    char room[MAX_LINE_BYTES];
    const char *typed = isatty(STDIN_FILENO) ? getpass(invitation) : NULL;
    struct slice line = lines_skip_mark(typed != NULL ? slice_of_string(typed) : read_line(room));
    if (line.size > 0 && line.data[line.size - 1] == '\r')
        line.size--;
    return check_password_line(line, error) ? g_strndup(line.data, line.size) : NULL;
}

char *prompt_new_password(struct error *error)
{
    g_autofree char *password = prompt_password("New password: ", error);
    if (password == NULL || !isatty(STDIN_FILENO))
        return g_steal_pointer(&password);
    g_autofree char *again = prompt_password("The same again: ", error);
    if (g_strcmp0(password, again) == 0)
        return g_steal_pointer(&password);
    error_set(error, ERROR_INVALID, "the two passwords differ; nothing was changed");
    return NULL;
}

bool prompt_confirm(const char *question, struct error *error)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO)) {
        error_set(error, ERROR_INVALID, "there is no terminal on which to ask: %s", question);
        return failure_advise(error, "To go ahead without asking, add --force.");
    }
    g_autofree char *escaped = print_escape(slice_of_string(question));
    fprintf(stderr, "%s [y/N] ", escaped);

    char room[MAX_LINE_BYTES];
    const char *answer = fgets(room, sizeof room, stdin) != NULL ? g_strstrip(room) : "";
    return g_ascii_strcasecmp(answer, "y") == 0 || g_ascii_strcasecmp(answer, "yes") == 0 ||
           error_set(error, ERROR_CANCELLED, "cancelled; nothing was changed");
}
