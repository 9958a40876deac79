#include "cli/prompt.h"

#include "cli/failure.h"
#include "cli/lines.h"
#include "cli/print.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_LINE_BYTES = 1024,
};

char *prompt_password(struct error *error)
{
    char room[MAX_LINE_BYTES];
    const char *line =
        isatty(STDIN_FILENO) ? getpass("Password: ") : fgets(room, sizeof room, stdin);
    if (line != NULL)
        line = lines_skip_mark(slice_of_string(line)).data;
    size_t size = line != NULL ? strcspn(line, "\r\n") : 0;
    if (size > 0 && size < sizeof room - 1)
        return g_strndup(line, size);
    error_set(error, ERROR_INVALID, "the first line of standard input is %s to be a password",
              size == 0 ? "too short" : "too long");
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
