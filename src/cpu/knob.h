#ifndef TG_CPU_KNOB_H
#define TG_CPU_KNOB_H

#include <stdlib.h>

static inline double knob(const char *name, double value)
{
    const char *text = getenv(name);
    return text ? strtod(text, NULL) : value;
}

#endif
