// Finds the files of the runtime's PE images for a dump: beside the app or in its bundle, and by their
// headers or else by their shape.
#pragma once

#include "contracts/runtime.h"

// From now on the runtime's file fallback asks here first.
MUST_CHECK struct error *image_files_attach(struct runtime *runtime);
