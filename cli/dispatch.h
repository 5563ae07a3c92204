/* From a command line to an exit status. */
#ifndef CLI_DISPATCH_H
#define CLI_DISPATCH_H

int run_command_line(int argc, char **argv);

#endif
