#include "cli/call.h"
#include "cli/complete.h"
#include "cli/failure.h"
#include "cli/help.h"
#include "cli/print.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* A socket that took the number of a closed standard stream would be sent our output. Each filler
 * is opened the wrong way round, so that using it still fails. */
static void occupy_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
}

static void complete(char *const *words)
{
    struct buffer answer = {0};
    complete_words(words, &answer);
    printf("%.*s", SLICE_FORMAT(buffer_slice(&answer)));
    buffer_free(&answer);
}

static bool run_verb(const struct outline *outline, struct error *error)
{
    const struct verb *verb = outline->verb;
    struct call call = call_of(verb);
    bool is_parsed = call_parse(&call, outline, error);
    outline_wipe_secrets(outline);
    bool succeeded = is_parsed && call_check(&call, error) &&
                     (!verb->uses_server || call_connect(&call, error)) && verb->run(&call, error);
    if (call.stop.fd >= 0 && stop_is_signalled(&call.stop))
        print_progress_clear(); /* takes the echoed ^C off the line */
    call_free(&call);
    return succeeded;
}

static bool run(char *const *words, struct error *error)
{
    if (g_strcmp0(words[0], COMPLETE_COMMAND) == 0) {
        complete(words + 1);
        return true;
    }
    struct outline outline = outline_of(words);
    bool succeeded = outline_check(&outline, error);
    if (succeeded && (outline.verb == NULL || outline.wants_help))
        help_print(&outline);
    else if (succeeded)
        succeeded = run_verb(&outline, error);
    outline_free(&outline);
    return succeeded;
}

static bool flush_output(struct error *error)
{
    bool flushed = fflush(stdout) == 0 && !ferror(stdout);
    return flushed || errno == EPIPE ||
           error_set(error, ERROR_IO, "writing to standard output: %s", g_strerror(errno));
}

int main(int argc, char **argv)
{
    occupy_standard_streams();
    struct error error = {0};
    if (run(argc > 0 ? argv + 1 : argv, &error) && flush_output(&error))
        return EXIT_OK;
    return (int)failure_report(&error);
}
