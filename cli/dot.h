/* Graphs in Graphviz's language. */
#ifndef TEGULA_CLI_DOT_H
#define TEGULA_CLI_DOT_H

#include "support.h"

/* Prints a session's graph as it was loaded, beside what the passes make of it for these inputs. */
bool print_dot(tg_session *session, const tg_tensor *inputs, tg_error *error);

#endif
