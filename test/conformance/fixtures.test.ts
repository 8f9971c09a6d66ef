/** Checks the oracle, and the device too, against the answers in test/fixtures. */

import { attention, concat, fromBytes, loadSafetensors, openSafetensors, stack, Tensor, where } from "axten";
import { describe, expect, test } from "vitest";
import { assertMatches } from "../support/compare.js";
import { DEVICES } from "../support/devices.js";

const FUNCTIONS = { attention, concat, stack, where };
const FILE = new URL("../fixtures/ops.safetensors", import.meta.url);
const cases = JSON.parse((await openSafetensors(FILE)).metadata.cases);
const weights = await loadSafetensors(FILE);

/** PyTorch's own float64 answer loses digits where terms of about this size cancel. */
const CANCELLING = /^(sum|mean|cumsum|gelu|matmul|linear|dot|conv2d|attention|rope|layerNorm|logSoftmax)$/;

function revive(value, device) {
  if (Array.isArray(value)) return value.map((item) => revive(item, device));
  if (typeof value !== "object") return value;
  if (value.as) return fromBytes(value.as, [value.length], weights.get(value.$).toBytes(), { device });
  if (value.$) return weights.get(value.$).to(device);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, revive(item, device)]));
}

function call(op, [first, ...rest]) {
  const result = op in FUNCTIONS ? FUNCTIONS[op](first, ...rest) : first[op](...rest);
  return result instanceof Tensor ? [result] : Object.values(result);
}

describe.each(DEVICES)("on %s", (device) => {
  test.each([...new Set(cases.map(({ op }) => op))])("%s gives the peers' answers", (name) => {
    for (const [index, { op, args, expected, exact }] of cases.entries()) {
      if (op !== name) continue;
      const results = call(op, revive(args, device));
      expect(results).toHaveLength(expected.length);
      const tolerance = exact ? {} : { epsilons: 4, floor: CANCELLING.test(op) ? 1 : 0 };
      for (const [n, result] of results.entries())
        assertMatches(result, revive(expected[n], "cpu"), tolerance, `case ${index}`);
    }
  });
});
