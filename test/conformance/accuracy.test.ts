import { expect, test } from "vitest";
import { DEVICE } from "../support/devices.js";
import { worstUlps } from "../support/ulps.js";

test.each(["exp", "log", "tanh", "erf"])("%s is within 4 ulp across the whole range of float32", (op) => {
  const worst = worstUlps(op, 32749, DEVICE, "js:0");
  expect(worst).toBeGreaterThan(0.4);
  expect(worst).toBeLessThanOrEqual(4);
});
