/* The reader of .onnx files. */
#ifndef TG_FORMATS_ONNX_ONNX_H
#define TG_FORMATS_ONNX_ONNX_H

#include "formats/formats.h"

tg_status tg_onnx_read(tg_module *module, tg_error *error);

#endif
