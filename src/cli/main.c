/* The rille command's options. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/nearest.h"
#include "cli/commands.h"

static const char usage[] =
    "usage: rille [OPTIONS] [SCRIPT [ARGS] | -]\n"
    "       rille [OPTIONS] info [--json] [--anonymize]\n"
    "       rille [OPTIONS] test [--jobs N] [--timeout SECONDS] [--junit FILE] FILE...\n"
    "       rille cache [clear]\n"
    "       rille [OPTIONS] export FILE... [--target sm_80,sm_90] [--name NAME] -o OUT...\n"
    "       rille compile FILE... [--target sm_90] [-o OUT.ptx]\n"
    "\n"
    "Runs Lua with rille loaded. With no script it gives a prompt, or reads piped input.\n"
    "\n"
    "  --gpu=auto|on|off          use a GPU if there is one, insist on one, or never use one\n"
    "  --memory=device|unified    where a GPU's arrays live\n"
    "  --trace                    log each compile, load, copy and launch\n"
    "  --profile[=FILE]           at the end, show where the time went, and save a trace\n"
    "  --show=STAGE,...           print types, ir, optimized, ptx, sass, assembly or times\n"
    "  --errors=text|json         how an error is written\n"
    "  -e CODE                    run CODE\n"
    "  -l NAME                    require a module\n"
    "  -j COMMAND, -O[SETTING]    control LuaJIT, as for luajit\n"
    "  -i                         give a prompt afterwards\n"
    "  -E                         ignore LUA_INIT, LUA_PATH and LUA_CPATH\n"
    "  -h, --help                 show this\n"
    "  -v, --version              show the version\n"
    "\n"
    "Exit status: 0 success, 1 error or fault, 2 wrong usage, 3 a GPU was required and is not "
    "there.\n";

/* Returns false if it is none that the command has. */
static bool take_option(struct command *command, int option)
{
    switch (option) {
    case 'g':
        return (command->gpu = optarg);
    case 'm':
        return (command->memory = optarg);
    case 't':
        return (command->trace = "true");
    case 'p':
        command->profile_path = optarg;
        return (command->profile = "true");
    case 's':
        return (command->shown = optarg);
    case 'r':
        command->errors = optarg;
        return strcmp(optarg, "json") == 0 || strcmp(optarg, "text") == 0;
    case 'i':
        return command->is_interactive = true;
    case 'v':
        return command->shows_version = true;
    case 'E':
        return command->ignores_environment = true;
    case 'e':
    case 'l':
    case 'j':
    case 'O':
        command->has_code |= option == 'e';
        command->actions[command->action_count++] = (struct action){option, optarg ? optarg : ""};
        return true;
    default:
        return false;
    }
}

/* Returns false if there is nothing more to do. */
static bool read_options(struct command *command)
{
    static const struct option options[] = {
        {"gpu", required_argument, NULL, 'g'},
        {"memory", required_argument, NULL, 'm'},
        {"trace", no_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {"profile", optional_argument, NULL, 'p'},
        {"show", required_argument, NULL, 's'},
        {"errors", required_argument, NULL, 'r'},
        {0},
    };
    static const char *const names[] = {"--gpu",     "--memory", "--trace",  "--help", "--version",
                                        "--profile", "--show",   "--errors", NULL};
    for (int option; (option = getopt_long(command->count, command->words, "+e:l:j:O::iEhv",
                                           options, NULL)) != -1;) {
        if (take_option(command, option))
            continue;
        const char *wrong = command->words[optind - 1];
        if (option == '?' && !optopt)
            fprintf(stderr, "rille: the nearest option is %s\n",
                    nearest_name(strndupa(wrong, strcspn(wrong, "=")), names));
        fputs(usage, option == 'h' ? stdout : stderr);
        command->status = option == 'h' ? SUCCEEDED : WRONG_USAGE;
        return false;
    }
    command->script = optind;
    command->may_be_subcommand =
        !command->has_code && strcmp(command->words[optind - 1], "--") != 0;
    return true;
}

int main(int count, char **words)
{
    /* Its context is never freed: the end of the process gives a GPU back 10 ms sooner than the
     * driver does. */
    static struct command command;
    struct action actions[count + 1];
    command = (struct command){.count = count, .words = words, .actions = actions};
    /* A closed pipe ends it quietly, whatever the parent had chosen. */
    signal(SIGPIPE, SIG_DFL);
    enum status status = read_options(&command) ? run_session(&command) : command.status;
    command.actions = NULL;
    return (int)status;
}
