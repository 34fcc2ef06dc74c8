// Names a finding so that other runs with the same defect get the same name.
#pragma once

#include "base/text.h"
#include "hang/findings.h"

// Appends " in " and the methods where its threads wait, if any is the program's own.
MUST_CHECK struct error *hang_signature_append_sites(struct runtime *runtime, const struct finding *finding,
                                                     struct text *signature);
