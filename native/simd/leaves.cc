// All the leaves of one instruction set. binding.gyp compiles this file once for each.
#include "convert.h"
#include "fold.h"
#include "map.h"
#include "move.h"
#include "panels.h"
#include "rows.h"
#include "thin.h"

namespace axten::AXTEN_ISA {

void fillLeaves(Leaves& leaves) {
  fillMapLeaves(leaves);
  fillConvertLeaves(leaves);
  fillMoveLeaves(leaves);
  fillFoldLeaves(leaves);
  fillRowLeaves(leaves);
  fillPanelLeaves(leaves);
  fillThinLeaves(leaves);
}

}  // namespace axten::AXTEN_ISA
