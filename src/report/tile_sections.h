#pragma once

#include "arch/target.h"
#include "ir/function.h"
#include "picture/picture.h"
#include "report/html.h"
#include "report/shared_accesses.h"

namespace tilewright::report {

Html figure(const picture::Picture& picture);

/// Each fragment of a lowered kernel. Those with one shape and layout share a picture.
Html fragments_section(const ir::Kernel& kernel, const arch::Target& target);

/// Each shared tile, with its banks and its accesses.
Html shared_section(const ir::Kernel& kernel, const std::vector<SharedAccess>& accesses,
                    const arch::Target& target);

/// The worst of these accesses' conflicts, in a few words.
Html verdict(const std::vector<SharedAccess>& accesses);

}  // namespace tilewright::report
