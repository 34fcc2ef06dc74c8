// An assembly's full name: Shop, Version=1.0.0.0, Culture=neutral, PublicKeyToken=null
#pragma once

#include "base/text.h"
#include "image/metadata.h"

MUST_CHECK struct error *assembly_identity_append(const struct metadata *metadata, struct text *name);
