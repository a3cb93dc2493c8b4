/* The reader of .tflite files. */
#ifndef TG_FORMATS_TFLITE_TFLITE_H
#define TG_FORMATS_TFLITE_TFLITE_H

#include "formats/formats.h"

/* Fills in a module from bytes that have TFLite's identifier. Its graphs use names and weights where they lie. */
tg_status tg_tflite_read(tg_module *module, tg_error *error);

#endif
