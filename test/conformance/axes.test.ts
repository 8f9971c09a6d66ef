/** Named axes on the device under test: a few seeds of the checks that the unit tests run many of. */

import { test } from "vitest";
import { DEVICE } from "../support/devices.js";
import { checkOpsByName, checkRoundTrip } from "../support/mappings.js";

const DEVICES = DEVICE.startsWith("cuda") ? ["cuda:0", "cuda:1"] : [DEVICE, "js:0"];

test.each([0, 1, 2, 3, 4, 5])("a round trip through devices agrees with the oracle, seed %i", (seed) =>
  checkRoundTrip(seed, DEVICES, seed % 2 ? DEVICE : "cpu"),
);

test.each([0, 1, 2])("padding reaches no result, seed %i", (seed) => checkOpsByName(seed, DEVICE));

test("uninitialised elements spread", () => checkOpsByName(3, DEVICE, 11));
