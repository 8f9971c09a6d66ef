/** Without its addon the cpu would be the oracle itself, and every comparison would pass. */

import { ones } from "axten";
import { expect } from "vitest";

expect(process.arch).toBe("arm64");
// Only native memory has an address.
expect(ones([1]).dataPointer()).toBeGreaterThan(0n);
